// What each colour means. A cause has the same colour wherever it shows.

const COLORS = {
  ink: "#1f2933",
  muted: "#5f6b78",
  faint: "#9aa5b1",
  line: "#dde2e8",
  band: "#f4f6f8",
  accent: "#2b62a8",
  blue: "#4a7fc1",
  paleBlue: "#a9c5e8",
  orange: "#e08a3c",
  teal: "#4aa79b",
  violet: "#9678c4",
  rose: "#c9667d",
  navy: "#27476e",
  olive: "#8a9a3b",
  sand: "#e8c872",
  brown: "#8c6a4f",
};

const PATH_PARTS = {
  compute: { label: "Compute", color: COLORS.blue },
  stall: { label: "Stall", color: COLORS.paleBlue },
  port: { label: "Memory port", color: COLORS.navy },
  link: { label: "Link", color: COLORS.teal },
  offchip: { label: "Off-chip", color: COLORS.orange },
  dma: { label: "DMA", color: COLORS.olive },
  latency: { label: "Latency", color: COLORS.sand },
  room: { label: "Waiting for room", color: COLORS.violet },
  host: { label: "Host", color: COLORS.rose },
  launch: { label: "Launch", color: COLORS.brown },
  turn: { label: "Other frames", color: COLORS.faint },
};

const IDLE_COLORS = {
  dependency: COLORS.faint,
  offchip: PATH_PARTS.offchip.color,
  link: PATH_PARTS.link.color,
  room: PATH_PARTS.room.color,
  host: PATH_PARTS.host.color,
  launch: PATH_PARTS.launch.color,
  no_work: COLORS.line,
};

/** Unlike those of the critical path, with which they share the timeline. */
const MEMORY_COLORS = { weights: "#778496", activations: "#c2c9a4" };

function channelsOf(color) {
  return [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
}

/** From pale blue when nearly idle to deep blue when always busy; grey if never used. */
function loadColor(share) {
  if (!share) return "#e1e5ea";
  const [pale, deep] = [channelsOf("#c3d8f2"), channelsOf("#0f3a75")];
  return `rgb(${pale.map((channel, index) => Math.round(channel + share * (deep[index] - channel)))})`;
}
