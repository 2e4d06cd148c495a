// Finds layers by name, and takes the timeline to them.

class LayerSearch {
  /** `onFound(layers)` is told of all that match, at first too. Only typing and stepping move the timeline. */
  constructor(solution, timeline, onFound) {
    Object.assign(this, { solution, timeline, found: [], place: -1, status: html("span.note.found") });
    const attributes = {
      type: "search",
      placeholder: "Part of its name",
      onkeydown: (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1),
    };
    this.next = html("button", { onclick: () => this.step(1) }, "Next layer");
    const label = field("Find a layer", attributes, null, (text) => {
      Object.assign(this, { found: layersNamed(text, solution), place: -1 });
      this.next.disabled = !this.found.length;
      fill(this.status, text.trim() && (this.found.length ? counted(this.found.length, "layer") : "No such layer"));
      onFound(this.found);
    });
    this.input = label.querySelector("input");
    this.input.addEventListener("input", () => this.step(1));
    this.elements = [label, this.next, this.status];
  }

  choose(layer) {
    this.input.value = layerName(layer);
    this.input.dispatchEvent(new Event("input"));
  }

  step(by) {
    const { length } = this.found;
    if (!length) return;
    this.place = (Math.max(this.place + by, -1) + length) % length;
    const layer = this.found[this.place];
    fill(this.status, `${this.place + 1} of ${fixed(length)}: ${report.layer_labels[layer]}`);
    const [start, end] = withMargins(...firstRunOf(this.solution, layer));
    this.timeline.setWindow(start, end - start);
  }
}

/** The one of that very name; or else, as they start, those that have all the words, or a node folded in that has. */
function layersNamed(text, solution) {
  const exact = report.layers.findIndex(({ name }) => name === text);
  if (exact >= 0) return [exact];
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (name) => words.length > 0 && words.every((word) => name.toLowerCase().includes(word));
  return [...report.layers.keys()]
    .filter((layer) => [layerName(layer), report.layer_labels[layer], ...report.layers[layer].origin].some(hasWords))
    .sort((a, b) => solution.layers[a].start - solution.layers[b].start);
}

/** From a layer's first tile to its last. In a scenario it runs once a frame, and the first of those is meant. */
function firstRunOf({ layers, frames, timeline }, layer) {
  const { start, end } = layers[layer];
  const own = frames.filter((frame) => frame.release <= start && layerName(layer).startsWith(frame.network));
  const frame = own.filter((frame) => frame.end >= start).sort((a, b) => b.network.length - a.network.length)[0];
  if (!frame) return [start, end];
  const ends = timeline.lanes
    .filter((lane) => !isResource(lane))
    .flatMap(({ bars }) => bars.end.filter((cycle, bar) => bars.layer[bar] === layer && cycle <= frame.end));
  return [start, largest(ends) || Math.min(end, frame.end)];
}
