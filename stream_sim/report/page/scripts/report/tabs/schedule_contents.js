// The table under the timeline of all that a memory holds at one moment.

class MemoryContents {
  /** It opens at the moment that is remembered, or else at the peak of the memory that gets fullest. */
  constructor(solution, onChange) {
    const memories = memoriesOf(solution);
    const [index, cycle] = recalledPair("held");
    const [fullest] = foremost(memories, 1, (memory) => memory.peak_bits / memory.capacity_bits);
    const columns = [
      textColumn("Tensor", (tensor) => tensor.name, 90),
      textColumn("Kind", (tensor) => tensor.kind),
      numberColumn("Size", (tensor) => tensor.bits / 8, "B"),
      shareColumn("Of the capacity", (tensor) => tensor.bits / this.memory.capacity_bits),
    ];
    const listing = new Table("memory-contents", columns, [], { pageSize: 8, empty: "It is empty." });
    Object.assign(this, { solution, onChange, listing, heading: html("h3") });
    listing.toolbar.prepend(
      this.heading,
      html("span.note", "Click a memory's row for a moment, or its name for its peak."),
    );
    this.element = fullest.contents && listing.element;
    if (memories[index] && cycle <= solution.figures.span_cycles) this.show(memories[index], Math.floor(cycle));
    else this.show(fullest, fullest.peak_cycle);
  }

  pick(memory, cycle) {
    remember("held", `${memory.index}-${cycle}`);
    this.show(memory, cycle);
    this.onChange();
  }

  show(memory, cycle) {
    const held = heldAt(this.solution, memory, cycle);
    Object.assign(this, { memory, cycle: memory.contents && held.cycle });
    fill(this.heading, `${memory.name} holds ${heldText(memory, held)}`);
    const subject = { Solution: this.solution.index, Memory: memory.name, Cycle: held.cycle };
    this.listing.update({ rows: held.tensors, subject });
  }
}
