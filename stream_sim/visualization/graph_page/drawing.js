// Draws the part of the graph that is in sight, and the map of the whole. Names only ever become text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const [WIDTH, HEIGHT] = data.node_size;
const BAND = 7, LEAST_TEXT_SCALE = 0.3, PLAIN = "#c9d0d8";
const $ = (selector) => document.querySelector(selector);

const state = { view: null, coloring: null, chosen: null, found: new Set(), drawn: null };
const camera = { x: 0, y: 0, scale: 1 }; // the point of the graph in the middle of the window

for (const view of Object.values(data.views)) {
  for (const node of view.nodes) node.feeders = [];
  for (const node of view.nodes) {
    node.readers = node.readers.map((index) => view.nodes[index]);
    node.readers.forEach((reader) => reader.feeders.push(node));
    node.reach = node.readers.reduce((lowest, reader) => Math.max(lowest, reader.y), node.y + HEIGHT);
  }
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS($("#graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const ruler = document.createElement("canvas").getContext("2d");
const FAMILY = getComputedStyle(document.body).fontFamily, SMALL = `11px ${FAMILY}`, BOLD = `600 12.5px ${FAMILY}`;

function textWidth(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

function fitted(text, font, room) {
  let shown = text;
  for (let count = Math.min(text.length, 60); count > 0 && textWidth(shown, font) > room; count--) {
    shown = text.slice(0, count) + "…";
  }
  return shown;
}

// The longest of a node's labels that fits. Each is unlike any other node's.
function nameIn(room, { name, labels }) {
  return [name, ...labels].find((label) => textWidth(label, SMALL) <= room) ?? fitted(labels.at(-1) ?? name, SMALL, room);
}

function colorsOf(node) {
  const { keys, of_layers } = state.coloring;
  return [...new Set(node.layers.flatMap((layer) => of_layers[layer]))].map((key) => keys[key][1]);
}

function labelsOf(node) {
  const size = fitted(state.view.tensors[node.writes[0] ?? node.reads[0]][1].join("×"), SMALL, WIDTH * 0.42);
  const tags = new Set(node.layers.map((layer) => state.coloring.tags[layer] ?? ""));
  const tag = fitted([...tags].join("; "), SMALL, WIDTH * 0.4), room = WIDTH - 28;
  return [
    shape("text", { x: 10, y: 18, class: "op" }, fitted(node.op, BOLD, room - textWidth(size, SMALL))),
    shape("text", { x: WIDTH - 10, y: 18, class: "right" }, size),
    shape("text", { x: 10, y: 34, class: "name" }, nameIn(room - textWidth(tag, SMALL), node)),
    shape("text", { x: WIDTH - 10, y: 34, class: "right tag" }, tag),
  ];
}

function drawNode(node, hasText) {
  const colors = colorsOf(node), width = WIDTH / colors.length;
  const box = { width: WIDTH, height: HEIGHT, rx: node.role === "port" ? 14 : 2 };
  const top = hasText ? HEIGHT - BAND : 0; // from afar, the colour fills it
  const stripes = colors.map((fill, index) =>
    shape("rect", { class: "band", x: index * width, y: top, width, height: HEIGHT - top, fill }));
  const marks = (node === state.chosen ? " chosen" : "") + (state.found.has(node) ? " found" : "");
  const group = shape(
    "g",
    { class: `node ${node.role}${marks}`, transform: `translate(${node.x - WIDTH / 2} ${node.y})` },
    shape("title", {}, node.name),
    shape("rect", { class: "body", ...box }),
    ...(colors.length === 1 ? [shape("rect", { class: "tint", fill: colors[0], ...box })] : []),
    ...stripes,
    shape("rect", { class: "frame", ...box }),
    ...(hasText ? labelsOf(node) : []),
  );
  group.node = node;
  return group;
}

// The scene holds twice the window, and is built anew only when the camera leaves it.
function draw(isStale = false) {
  const { width, height } = $("#graph").getBoundingClientRect(), { x, y, scale } = camera;
  const across = width / scale, down = height / scale, hasText = scale >= LEAST_TEXT_SCALE, old = state.drawn;
  const holds = old && Math.abs(x - old.x) + across / 2 <= old.across && Math.abs(y - old.y) + down / 2 <= old.down;
  if (isStale || !holds || hasText !== old.hasText) {
    const passing = state.view.nodes.filter((node) => node.y <= y + down && node.reach >= y - down);
    const seen = passing.filter((node) => node.y + HEIGHT >= y - down && Math.abs(node.x - x) <= across + WIDTH);
    const near = new Set(state.chosen ? [state.chosen, ...state.chosen.feeders] : []);
    const paths = (isNear) => passing.filter((node) => near.has(node) === isNear).map((node) => node.path).join("");
    $("#scene").replaceChildren(
      shape("path", { class: "edges", d: paths(false) }),
      shape("path", { class: "edges near", d: paths(true) }),
    );
    for (const node of seen) $("#scene").append(drawNode(node, hasText));
    state.drawn = { x, y, across, down, hasText };
  }
  $("#scene").setAttribute("transform", `translate(${width / 2} ${height / 2}) scale(${scale}) translate(${-x} ${-y})`);
  const percent = (length) => `${(100 * length) / state.view.box.bottom}%`;
  Object.assign($("#map div").style, { top: percent(y - down / 2), height: percent(down) });
}

function drawMap() {
  const canvas = $("#map canvas"), { left, right, bottom } = state.view.box, pad = 8 * devicePixelRatio;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d"), across = (canvas.width - 2 * pad) / (right - left), down = canvas.height / bottom;
  for (const node of state.view.nodes) {
    const colors = node.layers.length ? colorsOf(node) : [PLAIN], width = (WIDTH * across) / colors.length;
    colors.forEach((color, index) => {
      pen.fillStyle = color;
      const x = pad + (node.x - WIDTH / 2 - left) * across + index * width;
      pen.fillRect(x, node.y * down, Math.max(width, 1), Math.max(HEIGHT * down, 1));
    });
  }
  pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--found");
  for (const node of state.found) pen.fillRect(0, node.y * down, pad * 0.75, Math.max(HEIGHT * down, 2));
}
