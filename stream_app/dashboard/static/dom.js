// Building the page. Strings only ever become text nodes, so a name cannot become markup.

/** `el("a.row", {href}, child, ...)`: the tag with its classes, then properties, then children. */
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const { style = {}, ...rest } = properties;
  const node = Object.assign(document.createElement(name), rest);
  if (classes.length) node.classList.add(...classes);
  for (const [property, value] of Object.entries(style)) node.style.setProperty(property, value);
  fill(node, ...children);
  return node;
}

/** Replace a node's children, leaving out the absent ones. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

/** Leaves an unchanged node alone, which keeps the reader's selection and spares a layout. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function emptyState(title, ...explanation) {
  return el("div.empty", {}, el("h2", {}, title), ...explanation);
}

let toastTimer;

export function toast(message) {
  const node = document.getElementById("toast");
  node.textContent = message;
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), 6000);
}

/** The address of a page, such as `#detections?station=pond`. */
export function link(page, parameters = {}) {
  const text = query(parameters);
  return text ? `#${page}?${text}` : `#${page}`;
}

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return new URLSearchParams(given).toString();
}
