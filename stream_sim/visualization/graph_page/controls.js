// The switches, the search, and the camera.

const LEAST_SCALE = 0.05, MOST_SCALE = 3, MARGIN = 28;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// The window does not leave the graph, and a graph that fits is in its middle.
function moveTo(x, y, scale = camera.scale, isStale = false) {
  const { left, right, bottom } = state.view.box;
  camera.scale = clamp(scale, LEAST_SCALE, MOST_SCALE);
  const within = (value, least, most, pixels) => {
    const half = Math.min((pixels / 2 - MARGIN) / camera.scale, (most - least) / 2);
    return clamp(value, least + half, most - half);
  };
  camera.x = within(x, left, right, $("#graph").clientWidth);
  camera.y = within(y, 0, bottom, $("#graph").clientHeight);
  draw(isStale);
}

// The point at (dx, dy) pixels from the middle stays where it is.
function zoom(factor, dx = 0, dy = 0) {
  const scale = clamp(camera.scale * factor, LEAST_SCALE, MOST_SCALE), shift = 1 / camera.scale - 1 / scale;
  moveTo(camera.x + dx * shift, camera.y + dy * shift, scale);
}

function fit() {
  const { left, right, bottom } = state.view.box, { clientWidth, clientHeight } = $("#graph");
  const scale = Math.min(1, (clientWidth - 2 * MARGIN) / (right - left), (clientHeight - 2 * MARGIN) / bottom);
  moveTo((left + right) / 2, camera.y, scale);
}

function press(group, isPressed) {
  for (const button of $(group).children) button.setAttribute("aria-pressed", isPressed(button.value));
}

// A node is found by its name, operator, results and constants, and a layer also by those of the nodes folded into it.
function matchesIn(view, words, isExact = false) {
  const own = (node) => [...node.writes, ...node.reads.filter((index) => view.tensors[index][3])];
  const texts = (node) => [node.name, node.op, ...own(node).map((index) => view.tensors[index][0])];
  const isMatch = (node) =>
    isExact ? node.name.toLowerCase() === words : texts(node).some((text) => text.toLowerCase().includes(words));
  const { imported, layers } = data.views;
  const hosts = new Set(view === layers ? matchesIn(imported, words, isExact).flatMap((node) => node.layers) : []);
  return view.nodes.filter((node) => isMatch(node) || hosts.has(node.layers[0]));
}

const searchWords = () => $("#search").value.trim().toLowerCase();

function find() {
  const words = searchWords();
  // A node with that very name comes first.
  state.found = new Set(words ? [...matchesIn(state.view, words, true), ...matchesIn(state.view, words)] : []);
  $("#found").value = words ? `${state.found.size} found` : "";
}

function setView(view) {
  if (view === state.view) return;
  state.view = view;
  press("#views", (name) => data.views[name] === view);
  find();
  drawLegend();
  drawMap();
}

function choose(node) {
  state.chosen = node;
  drawDetails();
}

function show(view, node) {
  setView(view);
  choose(node);
  moveTo(node.x, node.y + HEIGHT / 2, Math.max(camera.scale, 0.8), true);
}

// The same layers stay in the same place in the window.
function switchView(view) {
  const distance = (node) => Math.abs(node.y - camera.y) + Math.abs(node.x - camera.x) / 100;
  const layers = state.view.nodes.filter((node) => node.layers.length);
  const isAtTop = camera.y * camera.scale < $("#graph").clientHeight / 2;
  const chosen = state.chosen && twinsOf(state.chosen, view)[0];
  const anchor = chosen ? state.chosen : layers.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const twin = twinsOf(anchor, view)[0] ?? view.nodes[0];
  setView(view);
  choose(chosen ?? null);
  moveTo(camera.x + twin.x - anchor.x, isAtTop && !chosen ? 0 : camera.y + twin.y - anchor.y, camera.scale, true);
}

function setColoring(name) {
  state.coloring = data.colorings[name];
  press("#colorings", (own) => own === name);
}

function goToMatch(step) {
  const matches = [...state.found];
  if (!matches.length) return draw(true);
  const index = step ? (matches.indexOf(state.chosen) + step + matches.length) % matches.length : 0;
  show(state.view, matches[index]);
  $("#found").value = `${index + 1} of ${matches.length}`;
}

function onDrag(target, move, click) {
  target.onpointerdown = (down) => {
    if (down.button) return;
    let last = down, hasMoved = false;
    target.setPointerCapture(down.pointerId);
    target.onpointermove = (event) => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
      if (!hasMoved) return;
      move(event, last);
      last = event;
    };
    target.onpointerup = target.onpointercancel = () => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      if (!hasMoved) click(down);
    };
  };
}

function pan(dx, dy) {
  moveTo(camera.x + dx / camera.scale, camera.y + dy / camera.scale);
}

function jump(event) {
  const { top, height } = $("#map").getBoundingClientRect(), y = ((event.clientY - top) / height) * state.view.box.bottom;
  const nearest = state.view.nodes.reduce((a, b) => (Math.abs(b.y - y) < Math.abs(a.y - y) ? b : a));
  const isInSight = Math.abs(nearest.x - camera.x) * camera.scale < $("#graph").clientWidth / 2;
  moveTo(isInSight ? camera.x : nearest.x, y);
}

onDrag($("#map"), jump, jump);
onDrag(
  $("#graph"),
  (event, last) => pan(last.clientX - event.clientX, last.clientY - event.clientY),
  (event) => {
    choose(event.target.closest(".node")?.node ?? null);
    draw(true);
  },
);
$("#graph").addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top, width, height } = $("#graph").getBoundingClientRect(), unit = event.deltaMode ? 20 : 1;
  if (!event.ctrlKey && !event.metaKey) return pan(event.deltaX * unit, event.deltaY * unit);
  const factor = Math.exp(-clamp(event.deltaY * unit, -30, 30) / 120);
  zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
}, { passive: false });
$("#graph").onkeydown = ({ key }) => {
  const step = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] }[key];
  if (step) pan(...step);
};
$("#zoom-in").onclick = () => zoom(1.4);
$("#zoom-out").onclick = () => zoom(1 / 1.4);
$("#fit").onclick = fit;
$("#search").oninput = () => {
  // A node that costs nothing is in one view only.
  const words = searchWords(), views = words ? [state.view, ...Object.values(data.views)] : [];
  setView(views.find((view) => matchesIn(view, words).length) ?? state.view);
  find();
  drawMap();
  goToMatch(0);
};
$("#search").onkeydown = (event) => {
  if (event.key === "Enter") goToMatch(event.shiftKey ? -1 : 1);
};
for (const button of $("#views").children) {
  button.onclick = () => data.views[button.value] !== state.view && switchView(data.views[button.value]);
}
for (const name of Object.keys(data.colorings)) {
  const button = Object.assign(element("button", `By ${name}`), { value: name });
  button.onclick = () => {
    setColoring(name);
    drawLegend();
    drawMap();
    draw(true);
  };
  $("#colorings").append(button);
}
$("#colorings").hidden = $("#colorings").children.length < 2;

// At the top, as wide as the window allows while text stays readable.
function start() {
  const { box, nodes } = state.view, room = ($("#graph").clientWidth - 2 * MARGIN) / (box.right - box.left);
  moveTo(nodes.find((node) => node.y === 0).x, 0, clamp(room, 0.7, 1));
}

setColoring(Object.keys(data.colorings)[0]);
setView(data.views.layers);
choose(null);
start();

// A notebook's frame may have no size when this runs, and then gets no resize event.
let hadSize = $("#graph").clientWidth > 0;
new ResizeObserver(() => {
  if (!$("#graph").clientWidth) return;
  drawMap();
  if (hadSize) moveTo(camera.x, camera.y);
  else start();
  hadSize = true;
}).observe($("#graph"));
