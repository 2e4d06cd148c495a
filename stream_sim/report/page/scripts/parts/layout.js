// Cards, figures and controls.

function card(title, note, ...content) {
  return html("section.card", { "aria-label": title }, html("h2", title), note && html("p.note", note), content);
}

function sideBySide(...cards) {
  return html("div.side-by-side", cards);
}

function figure(label, value, detail) {
  return html("div.figure", html("span.label", label), html("span.value", value), html("span.detail", detail));
}

function facts(pairs) {
  return html(
    "dl.facts",
    pairs.map(([term, text]) => html("div", html("dt", term), html("dd", text))),
  );
}

/** Nothing if there are no texts, and by default open at first if there are few. */
function foldedList(summary, texts, open = texts.length <= 4) {
  const items = texts.map((text) => html("li", text));
  return texts.length > 0 && html("details", { open }, html("summary", summary), html("ul", items));
}

/** Items are `{label, color, shape}`, where the shape is a class of `.swatch`. */
function legend(items) {
  const swatch = ({ color, shape = "square" }) => html(`i.swatch.${shape}`, { style: { color } });
  return html(
    "div.legend",
    items.map((item) => html("span", swatch(item), item.label)),
  );
}

/** Buttons of which one is pressed. A control is remembered under its label, and calls back with what it recalls. */
function switcher(label, choices, usual, onChoose) {
  const choose = (choice) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", choices[index] === choice));
    onChoose(choice);
  };
  const press = (choice) => {
    remember(slug(label), choice);
    choose(choice);
  };
  const buttons = choices.map((choice) => html("button", { onclick: () => press(choice) }, choice));
  choose([recalled(slug(label)), usual].find((choice) => choices.includes(choice)) ?? choices[0]);
  return html("div.switcher", { role: "group", "aria-label": label }, buttons);
}

function menu(label, choices, usual, onChoose) {
  const onchange = () => {
    remember(slug(label), select.value);
    onChoose(select.value);
  };
  const options = choices.map((value) => html("option", { value }, value));
  const select = html("select", { "aria-label": label, onchange }, options);
  select.value = choices.includes(recalled(slug(label))) ? recalled(slug(label)) : usual;
  onChoose(select.value);
  return html("label.field", label, select);
}

function field(label, attributes, unit, onText) {
  const oninput = () => {
    remember(slug(label), input.value);
    onText(input.value);
  };
  const input = html("input", { ...attributes, value: recalled(slug(label)) ?? attributes.value, oninput });
  onText(input.value);
  return html("label.field", label, input, unit);
}

function checkbox(label, usual, onChange) {
  const onchange = () => {
    remember(slug(label), box.checked === usual ? null : box.checked);
    onChange(box.checked);
  };
  const checked = (recalled(slug(label)) ?? String(usual)) === "true";
  const box = html("input", { type: "checkbox", checked, onchange });
  if (checked !== usual) onChange(checked);
  return html("label.field", box, label);
}
