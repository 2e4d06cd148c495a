// Sets the tables that come described with the report. A row is an index into the values of each column.

/** All columns of a kind share one unit, so that they compare at a glance. */
function columnOfKind({ title, kind, unit, decimals, letters, full }, value) {
  const { latency_cycles, energy_pj } = report.solutions[0].figures;
  const bytes = () => quantityColumn(title, (row) => value(row) / 8, "bytes", 100 * 1024);
  return {
    text: () => textColumn(title, value, letters),
    prose: () => proseColumn(title, value),
    number: () => numberColumn(title, value, unit, decimals),
    time: () => quantityColumn(title, (row) => seconds(value(row)), "seconds", seconds(latency_cycles) / 10),
    energy: () => quantityColumn(title, value, "pj", energy_pj / 100),
    size: bytes,
    traffic: bytes,
    percent: () => percentColumn(title, value),
    share: () => shareColumn(title, value, full),
  }[kind]();
}

/** Of the solution that is shown. `valueOf(values, row)` lets a row stand for something other than an index. */
function described(name, options, valueOf = (values, row) => values[row]) {
  const { title, columns } = state.solution.tables[name] ?? report.tables[name];
  const subject = { Solution: solutionOfTable(name) };
  const set = (column) => ({
    ...columnOfKind(column, (row) => valueOf(column.values, row)),
    views: column.view && [column.view],
  });
  const rows = options?.rows ?? [...columns[0].values.keys()];
  return Object.assign(new Table(name, columns.map(set), rows, { subject, ...options }), { title });
}

/** `quantize` measures solution 0, and measured times stand beside the report's first. */
function solutionOfTable(name) {
  if (["assignments", "float-nodes", "fixed-layers"].includes(name)) return 0;
  return (name === "measured" ? report.solutions[0] : state.solution).index;
}

function tableCard(name, note, options) {
  const { title, element } = described(name, options);
  return card(title, note, element);
}
