// What leaves the page: a solution's mapping, and commands on the saved result.

function takeAwayCard(point) {
  const { index } = point;
  const name = solutionName(detailOf(index) ?? { index, labels: [] });
  const save = () => download(`mapping-${index}.yaml`, "application/yaml", mappingText(point));
  return card(
    "Take it away",
    [`Solution ${name}`, ...metricLines(point, ownMetrics())].join(" · "),
    report.mappings && html("div.toolbar.by-title", html("button", { onclick: save }, "Download its mapping")),
    index !== state.solution.index &&
      html("p.caution", `The rest of this page shows solution ${state.solution.index}. To see this one, export it.`),
    html("p.note", "This writes its mapping, schedule, pictures and report:"),
    command("export", "--solution", String(index), "--out", besidePage(`solution-${index}`)),
  );
}

function mappingText({ index, latency_cycles, energy_pj }) {
  const { lines, solutions } = report.mappings;
  const header = `# Solution ${index}: ${latency_cycles} cycles, ${Number(energy_pj.toPrecision(12))} pJ.`;
  return [header, ...solutions[index].map((line) => lines[line]), ""].join("\n");
}

/** One that writes this page anew, with more in it. */
function analyzeCommand(...options) {
  const { index } = report.solutions[0];
  const solution = index ? ["--solution", String(index)] : [];
  return command("analyze", ...options, ...solution, ...(report.result === "." ? [] : ["--out", besidePage("")]));
}

function command(name, ...options) {
  return [
    html("pre.command", ["stream-sim", name, savedFront(), ...options].map(shellWord).join(" ")),
    !report.result &&
      html("p.note", "RESULT is the folder or the pickle in which a run or save_scme saved this front."),
    location.protocol !== "file:" && html("p.note", "Run it in this page's folder."),
  ];
}

/** Any ".." is left to the system, which knows the symbolic links. */
function savedFront() {
  if (!report.result) return "RESULT";
  return report.result === "." ? besidePage("") : `${besidePage("")}/${report.result}`;
}

/** From the address, so that it holds after the folder has moved. */
function besidePage(name) {
  if (location.protocol !== "file:") return name || ".";
  const { host, pathname } = new URL(`./${name}`, location.href);
  const path = unescaped(pathname).replace(/^\/(?=[A-Za-z]:)|(?<=.)\/$/g, ""); // Windows has /C:/
  return host ? `//${host}${path}` : path;
}

/** A path need not be UTF-8. */
function unescaped(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** Double quotes if they do, since Windows knows no others. */
function shellWord(word) {
  if (/^[\w./:=@+-]+$/.test(word)) return word;
  return /["$`\\!]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}
