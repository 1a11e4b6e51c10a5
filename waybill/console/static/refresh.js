// Keeps a page from showing old numbers as current. Everything else works without it.
// A part marked data-refresh="SECONDS" is kept up to date. One marked data-watch="SECONDS" is something that
// people decide on, so it must not change under their hands: a notice says that it is out of date.
"use strict";

const PART = "[data-refresh], [data-watch]";
const asLoaded = document.querySelector("[data-watch]")?.textContent;

// Changes only what differs, so that focus, a selection and a click in progress survive.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.name === "once") return;
  if (shown.nodeType !== Node.ELEMENT_NODE || shown.nodeName !== fresh.nodeName) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  const children = [...fresh.childNodes];
  if (shown.childNodes.length !== children.length) shown.replaceChildren(...children);
  else [...shown.childNodes].forEach((child, index) => patch(child, children[index]));
}

async function refresh(shown) {
  const answer = await fetch(location.href, { headers: { "x-refresh": "yes" }, signal: AbortSignal.timeout(20_000) });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (shown.dataset.watch && page.querySelector(PART)?.textContent !== asLoaded) {
    document.getElementById("outdated").hidden = false;
    shown.removeAttribute("data-watch");
    return;
  }
  if (answer.redirected || answer.status === 404) return location.reload(); // signed out, or gone
  if (!answer.ok) throw new Error(answer.statusText);
  if (shown.dataset.refresh) patch(shown, page.querySelector("main > div"));
  patch(document.querySelector("footer"), page.querySelector("footer"));
  document.title = page.title;
}

function pause(milliseconds) {
  return new Promise((resume) => {
    setTimeout(resume, milliseconds);
    document.onvisibilitychange = resume;
  });
}

async function keepFresh() {
  for (let shown, took = 0; (shown = document.querySelector(PART)); ) {
    // A page that is slow to make is asked for less often, so that it does not hold up a run.
    await pause(Math.max((shown.dataset.refresh ?? shown.dataset.watch) * 1000, 5 * took));
    if (document.hidden) continue;
    const began = performance.now();
    const answered = await refresh(shown).then(() => true, () => false);
    document.getElementById("offline").hidden = answered;
    took = answered ? performance.now() - began : 0;
  }
}

// The second click of a double click may land on the next page, and confirm what nobody has read.
addEventListener("click", (click) => {
  if (click.detail > 1 && click.target.closest("button, .button")) click.preventDefault();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
keepFresh();
