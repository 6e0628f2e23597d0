// Every element is made here, and a string only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(["svg", "path"]);

/** `name` may carry classes, as in "span.badge.critical". Children that are null or false are left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [attribute, value] of Object.entries(children.shift())) {
      if (value != null && value !== false) element.setAttribute(attribute, value);
    }
  }
  element.append(...present(children));
  return element;
}

export function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

export function joined(children, separator) {
  return present(children).filter(Boolean).flatMap((child, at) => (at ? [separator, child] : [child]));
}
