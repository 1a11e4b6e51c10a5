// Keeps the part of a page marked data-refresh="SECONDS" up to date. Everything else works without it.
"use strict";

// Changes only what differs, so that focus, a selection and a click in progress survive.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE || shown.nodeName !== fresh.nodeName
      || shown.childNodes.length !== fresh.childNodes.length) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
  const children = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => patch(child, children[index]));
}

async function refresh(shown) {
  const answer = await fetch(location.href, { headers: { "x-refresh": "yes" } });
  if (answer.redirected || answer.status === 404) return location.reload(); // signed out, or gone
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  patch(shown, page.querySelector("main > div"));
  document.title = page.title;
}

async function keepFresh() {
  for (let shown; (shown = document.querySelector("[data-refresh]")); ) {
    await new Promise((resume) => setTimeout(resume, shown.dataset.refresh * 1000));
    if (document.hidden) continue;
    document.getElementById("offline").hidden = await refresh(shown).then(() => true, () => false);
  }
}

keepFresh();
