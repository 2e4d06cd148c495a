// Builds elements. A string always becomes a text node, so a name is never read as markup.

/** `html("p.note", {title: "…"}, "text", child, [more])`. The attributes are optional; null and false are skipped. */
function html(selector, ...content) {
  return build((tag) => document.createElement(tag), selector, content);
}

function svg(selector, ...content) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, content);
}

function build(create, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return fill(element, content);
}

function fill(element, ...content) {
  element.replaceChildren(...content.flat(Infinity).filter(isShown));
  return element;
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function isShown(value) {
  return value !== null && value !== undefined && value !== false;
}
