// Line icons on a 24-unit grid.

const SVG = "http://www.w3.org/2000/svg";
const CIRCLE = "M21 12a9 9 0 1 1-18 0a9 9 0 0 1 18 0";
const PATHS = {
  add: "M12 5v14M5 12h14",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  back: "M14 6l-6 6l6 6",
  ban: `${CIRCLE}M6 6l12 12`,
  camera: "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2M16 11l5-3v8l-5-3",
  check: "M5 13l4 4L19 7",
  clock: `${CIRCLE}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  copy: "M10 9h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1M5 15a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1h9a1 1 0 0 1 1 1",
  download: "M12 4v11M7 10l5 5l5-5M4 15v4a1 1 0 0 0 1 1h14a1 1 0 0 0 1-1v-4",
  enlarge: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  face: "M4 8V5a1 1 0 0 1 1-1h3M16 4h3a1 1 0 0 1 1 1v3M20 16v3a1 1 0 0 1-1 1h-3M8 20H5a1 1 0 0 1-1-1v-3M9 10v1M15 10v1M9 15q3 2 6 0",
  leave: "M10 4H6a1 1 0 0 0-1 1v14a1 1 0 0 0 1 1h4M10 12h10M16 8l4 4l-4 4",
  live: "M14 12a2 2 0 1 1-4 0a2 2 0 0 1 4 0M7.8 7.8a6 6 0 0 0 0 8.4M16.2 7.8a6 6 0 0 1 0 8.4M5 5a10 10 0 0 0 0 14M19 5a10 10 0 0 1 0 14",
  next: "M10 6l6 6l-6 6",
  pause: "M8 5v14M16 5v14",
  pencil: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  people: "M13 8a3.5 3.5 0 1 1-7 0a3.5 3.5 0 0 1 7 0M3 20q0-5.5 6.5-5.5T16 20M17 5q3.5 3 0 6M19 15q2 1.5 2 5",
  person: "M16 8a4 4 0 1 1-8 0a4 4 0 0 1 8 0M5 20q0-5 7-5t7 5",
  photo: "M5 4h14a1 1 0 0 1 1 1v14a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1M4 17l5-5l8 8M15 9v.1",
  play: "M7 5l12 7l-12 7z",
  refresh: "M19 8a8 8 0 1 0 1 5M20 3v5h-5",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0a6.5 6.5 0 0 1 13 0M15.5 15.5L20 20",
  settings: "M4 7h9M19 7h1M4 17h1M11 17h9M19 7a3 3 0 1 1-6 0a3 3 0 0 1 6 0M11 17a3 3 0 1 1-6 0a3 3 0 0 1 6 0",
  theme: `${CIRCLE}M12 3v18M12 9l5-4M12 14l8-6M12 19l9-7`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  upload: "M12 15V4M7 9l5-5l5 5M4 15v4a1 1 0 0 0 1 1h14a1 1 0 0 0 1-1v-4",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
