const frame = document.querySelector(".graph");
const picture = frame.firstElementChild;
const natural = picture.viewBox.baseVal;
const labels = [...document.querySelectorAll("#names option")].map((option) => option.value);
const names = labels.map((label) => label.toLowerCase());
const arcs = [...picture.querySelectorAll(".arc")].map((arc) => arc.dataset.ends.split(" ").map(Number));

function centre(x, y) {
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

function shownScale() {
  return picture.getScreenCTM().a;
}

function scale(factor) {
  const x = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
  const y = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
  picture.style.cssText = factor ? `width: ${Math.min(factor, 2) * natural.width}px` : "";
  frame.classList.toggle("zoomed", factor > 0);
  centre(x, y);
}

function mark(place) {
  for (const marked of picture.querySelectorAll(".marked")) marked.classList.remove("marked");
  const ends = [place, ...arcs.filter((arc) => arc.includes(place)).flat()].map((end) => `#n${end}`);
  for (const each of picture.querySelectorAll(`${ends}, [data-ends~="${place}"]`)) each.classList.add("marked");
}

function find(text) {
  goTo(names.includes(text) ? names.indexOf(text) : names.findIndex((name) => text && name.includes(text)));
}

function neighbours(title, places) {
  const button = (place) => Object.assign(document.createElement("button"), { textContent: labels[place], onclick: () => goTo(place) });
  return places.length ? [` ${title} `, ...places.map(button)] : [];
}

function goTo(place) {
  const near = document.getElementById("near");
  mark(place);
  near.hidden = place < 0;
  if (place < 0) return;
  near.replaceChildren(
    Object.assign(document.createElement("a"), { textContent: labels[place], href: `#t${place}` }),
    ...neighbours("has the parents", arcs.filter((arc) => arc[1] === place).map((arc) => arc[0])),
    ...neighbours("is a parent of", arcs.filter((arc) => arc[0] === place).map((arc) => arc[1])),
  );
  if (shownScale() < 0.6) scale(0.9);
  const box = document.getElementById(`n${place}`).getBoundingClientRect();
  const view = frame.getBoundingClientRect();
  frame.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
}

function filter(text) {
  const tables = [...document.querySelectorAll("details.table")];
  for (const table of tables) table.hidden = !names[table.id.slice(1)].includes(text);
  const shown = tables.filter((table) => !table.hidden);
  if (text && shown.length <= 5) for (const table of shown) table.open = true;
}

for (const button of document.querySelectorAll("[data-zoom]")) {
  button.onclick = () => scale(button.dataset.zoom * shownScale());
}
for (const action of [find, filter]) {
  document.getElementById(action.name)?.addEventListener("input", (event) => action(event.target.value.trim().toLowerCase()));
}
for (const node of picture.querySelectorAll(".node")) node.onmouseenter = () => mark(Number(node.id.slice(1)));
document.addEventListener("click", (event) => {
  const table = document.querySelector(`details${event.target.closest("a")?.getAttribute("href") ?? "#none"}`);
  if (table) Object.assign(table, { open: true, hidden: false });
});
