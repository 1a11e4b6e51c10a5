// Runs a flow of core nodes in the stock Node-RED runtime, without its editor.
// Arguments: javascript|declarative put|bulk
// inject -> read a page -> map -> gate -> write -> gate; the gate asks for the next page when it runs low.
const fs = require("fs");
const path = require("path");
const RED = require("node-red");

const [mapping, mode] = process.argv.slice(2);
const { BENCHMARK_ERP_URL: erpUrl, BENCHMARK_SHOP_URL: shopUrl, BENCHMARK_SCRATCH: userDir } = process.env;
const IN_FLIGHT = 16;
const BULK_SIZE = 100;
const PAGE_SIZE = 500;

const javascriptMapping = `
const groups = { 100: "tools", 101: "garden", 102: "kitchen", 103: "office" };
msg.rows = msg.payload.value.map(item => ({
  key: item.ItemCode,
  sku: item.ItemCode.toUpperCase(),
  name: item.ItemName.trim(),
  title: item.ItemCode + " - " + item.ForeignName,
  active: item.Valid === "tYES",
  category: groups[item.ItemsGroupCode] ?? "other",
  ean: item.BarCode,
  grams: item.SalesUnitWeight * 1000,
  updated: item.UpdateDate.split("-").reverse().join("."),
  stock: item.ItemWarehouseInfoCollection.reduce((sum, warehouse) => sum + warehouse.InStock, 0),
  price: item.ItemPrices.find(price => price.PriceList === 1).Price,
  prices: item.ItemPrices.filter(price => price.PriceList <= 3)
    .map(price => ({ list: price.PriceList, net: price.Price, currency: price.Currency })),
  unit: item.SalesUnit.toUpperCase(),
  maker: item.Manufacturer,
  description: item.User_Text.trim(),
}));
return msg;`;

const jsonataMapping = `(
$groups := { "100": "tools", "101": "garden", "102": "kitchen", "103": "office" };
[payload.value.{
  "key": ItemCode,
  "sku": $uppercase(ItemCode),
  "name": $trim(ItemName),
  "title": ItemCode & " - " & ForeignName,
  "active": Valid = "tYES",
  "category": [$lookup($groups, $string(ItemsGroupCode)), "other"][0],
  "ean": BarCode,
  "grams": SalesUnitWeight * 1000,
  "updated": $join($reverse($split(UpdateDate, "-")), "."),
  "stock": $sum(ItemWarehouseInfoCollection.InStock),
  "price": ItemPrices[PriceList = 1].Price,
  "prices": [ItemPrices[PriceList <= 3].{ "list": PriceList, "net": Price, "currency": Currency }],
  "unit": $uppercase(SalesUnit),
  "maker": Manufacturer,
  "description": $trim(User_Text)
}])`;

const enqueue = {
  put: `for (const row of msg.rows)
    state.waiting.push({ method: "PUT", url: "${shopUrl}/articles/" + row.key, payload: row });`,
  bulk: `for (let start = 0; start < msg.rows.length; start += ${BULK_SIZE})
    state.waiting.push({
      method: "POST", url: "${shopUrl}/articles/bulk", payload: msg.rows.slice(start, start + ${BULK_SIZE}),
    });`,
};

const gate = `
let state = context.get("state");
if (!state) context.set("state", state = { waiting: [], inFlight: 0 });
if (msg.rows) {
  state.link = msg.payload["@odata.nextLink"];
  state.allRead = !state.link;
  ${enqueue[mode]}
} else {
  state.inFlight--;
  if (msg.statusCode !== 200) global.get("exit")(1);
}
if (state.link && state.waiting.length < ${mode === "put" ? PAGE_SIZE : IN_FLIGHT}) {
  node.send([null, { url: "${erpUrl}/" + state.link }], false);
  state.link = null;
}
while (state.inFlight < ${IN_FLIGHT} && state.waiting.length) {
  state.inFlight++;
  node.send([state.waiting.shift(), null], false);
}
if (state.allRead && !state.inFlight) global.get("exit")(0);`;

const mapNodes = {
  javascript: { type: "function", func: javascriptMapping, outputs: 1 },
  declarative: { type: "change", rules: [{ t: "set", p: "rows", pt: "msg", to: jsonataMapping, tot: "jsonata" }] },
};
const request = { type: "http request", ret: "obj", url: "", persist: true };
const firstPage = { p: "url", v: `${erpUrl}/Items`, vt: "str" };
const nodes = [
  { id: "start", type: "inject", once: true, onceDelay: 0.01, props: [firstPage], wires: [["read"]] },
  { id: "read", ...request, method: "GET", wires: [["map"]] },
  { id: "map", ...mapNodes[mapping], wires: [["gate"]] },
  { id: "gate", type: "function", func: gate, outputs: 2, wires: [["write"], ["read"]] },
  { id: "write", ...request, method: "use", wires: [["gate"]] },
  // Without these, an error would leave the runtime waiting for ever.
  { id: "errors", type: "catch", wires: [["fail"]] },
  { id: "fail", type: "function", func: `node.warn(msg.error.message); global.get("exit")(1);`, outputs: 0 },
];

const flow = [{ id: "tab", type: "tab" }, ...nodes.map(node => ({ ...node, z: "tab" }))];
fs.writeFileSync(path.join(userDir, "flows.json"), JSON.stringify(flow));
RED.init({
  userDir,
  flowFile: "flows.json",
  httpAdminRoot: false,
  httpNodeRoot: false,
  credentialSecret: false,
  telemetry: { enabled: false, updateNotification: false },
  externalModules: { autoInstall: false, palette: { allowInstall: false }, modules: { allowInstall: false } },
  logging: { console: { level: "warn" } },
  functionGlobalContext: { exit: status => process.exit(status) },
});
RED.start();
