// Draws the page from its data. Names are only ever set as text.
"use strict";

const byId = (id) => document.getElementById(id);
const {model, totals, kernels, declined, boxes, layout} = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Graphviz counts in points, and upwards.
const numbers = (text) => text.split(",").map(Number);
const [, , sceneWidth, sceneHeight] = numbers(layout.bb ?? "0,0,0,0");
const wholeScene = {
  x: 0,
  y: 0,
  width: sceneWidth,
  height: sceneHeight
};

function point(text) {
  const [x, y] = numbers(text);
  return [x, sceneHeight - y];
}

// The end of a name tells more than its start.
function shortened(text, width, characterWidth) {
  const most = Math.floor((width - 8) / characterWidth);
  const characters = [...text];
  return characters.length <= most ? text : "…" + characters.slice(1 - most).join("");
}

function drawFrame(kernel, {bb}) {
  const [left, bottom, right, top] = numbers(bb);
  kernel.area = {x: left, y: sceneHeight - top, width: right - left, height: top - bottom};
  kernel.frame = add(byId("frames"), "g", {class: `frame ${kernel.kind}`});
  add(kernel.frame, "rect", {...kernel.area, rx: 8});
  const place = {x: left + 8, y: kernel.area.y + 14};
  add(byId("labels"), "text", {...place, class: kernel.kind}, kernel.name);
  kernel.frame.onclick = () => select(kernel);
}

function drawBox(box, place) {
  const [x, y] = point(place.pos);
  const [width, height] = [place.width * 72, place.height * 72];
  const kernel = kernels[box.kernel];
  box.area = {x: x - width / 2, y: y - height / 2, width, height};
  box.shape = add(byId("boxes"), "g", {class: `box ${box.role} ${kernel?.kind ?? ""}`});
  add(box.shape, "title", {}, [`${box.title} ${box.type}`, ...box.nodes].join("\n"));
  add(box.shape, "rect", {...box.area, rx: 4});

  const original = box.role === "link" ? boxes[box.original] : null;
  const title = shortened(kernels[original?.kernel]?.name ?? box.title, width, 6.65);
  const room = width - 6.65 * (title.length + 1);
  const line = add(box.shape, "text", {x, y: box.nodes.length ? y - 6 : y});
  add(line, "tspan", {class: "heading"}, title);
  if (box.type && room > 40)
    add(line, "tspan", {class: "type"}, " " + shortened(box.type, room, 6.65));
  if (box.nodes.length) {
    add(box.shape, "text", {x, y: y + 8, class: "source"},
        shortened(box.nodes.at(-1), width, 5.95));
  }
  box.shape.onclick = () => (original ? show(original.area) : kernel && select(kernel));
}

// `pos` is "e,TIP" and then the points of a spline.
function drawArrow({pos}, from, to) {
  const [tip, ...spline] = pos.slice(2).split(" ").map(point);
  const [x, y] = spline.at(-1);
  const [dx, dy] = [(tip[1] - y) / 2.2, (x - tip[0]) / 2.2];
  const arrow = add(
      byId("arrows"), "g", from.kernel === to.kernel && to.kernel >= 0 ? {} : {class: "stored"});
  add(arrow, "path", {d: `M${spline[0]}C${spline.slice(1).join(" ")}`});
  add(arrow, "polygon", {points: `${tip} ${x + dx},${y + dy} ${x - dx},${y - dy}`});
}

function drawGraph() {
  const objects = layout.objects ?? [];
  for (const object of objects) {
    if (object.pos)
      drawBox(boxes[object.name], object);
    else
      drawFrame(kernels[object.name.replace("cluster", "")], object);
  }
  for (const edge of layout.edges ?? []) {
    if (edge.pos) drawArrow(edge, boxes[objects[edge.tail].name], boxes[objects[edge.head].name]);
  }
}

// Panning and zooming.

const view = {
  x: 0,
  y: 0,
  scale: 1
};

function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  byId("scene").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const change = Math.min(Math.max(view.scale * factor, 0.002), 4) / view.scale;
  view.scale *= change;
  pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

// Centres an area, at a scale of at least `least`. Of one that is too tall, shows the top.
function show({x, y, width, height}, least = 0.8) {
  const margin = 24;
  const fitting = Math.min(
      (canvas.clientWidth - 2 * margin) / width, (canvas.clientHeight - 2 * margin) / height);
  view.scale = Math.min(Math.max(fitting, least), 1.15);
  view.x = canvas.clientWidth / 2 - (x + width / 2) * view.scale;
  view.y = Math.max((canvas.clientHeight - height * view.scale) / 2, margin) - y * view.scale;
  pan(0, 0);
}

function listenToPointer() {
  canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    // Capturing also keeps the end of a drag from counting as a click on a box.
    if (Math.hypot(event.movementX, event.movementY) > 2) canvas.setPointerCapture(event.pointerId);
    pan(event.movementX, event.movementY);
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const {left, top} = canvas.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey)
      zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
    else
      pan(-event.deltaX, -event.deltaY);
  }, {passive: false});
  byId("zoom-in").onclick = () => zoom(1.4);
  byId("zoom-out").onclick = () => zoom(1 / 1.4);
  byId("fit").onclick = () => show(wholeScene, 0);
}

// The lists, and searching. An entry is a kernel or a declined fusion.

const lists = {
  kernels,
  declined
};
let currentList = "kernels";
let selected = null;
let sought = [];

const boxesOf = (entry) =>
    boxes.filter((box) => box.nodes.some((node) => entry.nodes.includes(node)));

function switchTo(list) {
  currentList = list;
  for (const name of Object.keys(lists)) {
    byId(name).hidden = name !== list;
    byId(`${name}-tab`).setAttribute("aria-pressed", name === list);
  }
}

function highlight(found) {
  const marked = new Set(found);
  for (const box of boxes) box.shape.classList.toggle("found", marked.has(box));
}

function select(entry) {
  if (selected) selected.row.open = false;
  for (const element of document.querySelectorAll(".selected"))
    element.classList.remove("selected");
  selected = entry;
  switchTo(entry.reason ? "declined" : "kernels");
  for (const element of [entry.row, entry.frame]) element?.classList.add("selected");
  entry.row.open = true;
  entry.row.scrollIntoView({block: "nearest"});
  highlight(entry.reason ? boxesOf(entry) : sought);
}

function visit(entry) {
  select(entry);
  const box =
      entry.reason ? boxesOf(entry).at(-1) : sought.find((box) => kernels[box.kernel] === entry);
  const area = (box ?? entry).area;
  if (area) show(area);
}

function addRow(list, entry, name, figures) {
  entry.row = add(byId(list), "details", {class: entry.kind ?? ""});
  if (entry.depth) entry.row.style.marginLeft = `${entry.depth}em`;
  const summary = add(entry.row, "summary");
  add(summary, "span", {class: "name"}, name);
  if (figures) add(summary, "span", {class: "figures"}, figures);
  if (entry.schedule) add(entry.row, "p", {class: "schedule"}, `Schedule: ${entry.schedule}`);
  if (entry.tasks) add(entry.row, "p", {class: "tasks"}, entry.tasks);
  const nodes = add(entry.row, "ul");
  for (const node of entry.nodes) add(nodes, "li", {}, node);
  summary.onclick = (event) => {
    event.preventDefault();
    if (entry.row.open)
      entry.row.open = false;
    else
      visit(entry);
  };
}

function search() {
  const query = byId("search").value.toLowerCase();
  const mentions = (texts) => texts.some((text) => text.toLowerCase().includes(query));
  sought = query ? boxes.filter((box) => mentions([box.title, ...box.nodes])) : [];
  highlight(sought);
  const owners = new Set(sought.map((box) => kernels[box.kernel]));
  for (const [list, label] of [["kernels", "Kernels"], ["declined", "Declined fusions"]]) {
    for (const entry of lists[list]) {
      entry.row.hidden =
          !owners.has(entry) && !mentions([entry.name ?? entry.reason, ...entry.nodes]);
    }
    const count = lists[list].filter((entry) => !entry.row.hidden).length;
    byId(`${list}-tab`).textContent =
        `${label} (${query ? `${count} of ` : ""}${lists[list].length})`;
  }
}

function visitNext() {
  const shown = lists[currentList].filter((entry) => !entry.row.hidden);
  if (shown.length)
    visit(shown[(shown.indexOf(selected) + 1) % shown.length]);
  else if (sought.length)
    show(sought[0].area);
}

function start() {
  document.title = `${model}: graphweld explain`;
  byId("model").textContent = model;
  for (const total of totals) add(byId("totals"), "span", {}, total);
  drawGraph();
  for (const kernel of kernels)
    addRow("kernels", kernel, kernel.name, `${kernel.flops}, ${kernel.bytes}`);
  for (const fusion of declined) addRow("declined", fusion, fusion.reason);
  for (const list of Object.keys(lists)) byId(`${list}-tab`).onclick = () => switchTo(list);
  byId("search").oninput = search;
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") visitNext();
  };
  search();
  listenToPointer();

  // A large graph opens at its top, at a size that can be read.
  const top = boxes.map((box) => box.area).filter((area) => area.y < 600);
  const left = Math.min(sceneWidth, ...top.map((area) => area.x));
  const right = Math.max(left, ...top.map((area) => area.x + area.width));
  show({...wholeScene, x: left, width: right - left});
}

start();
