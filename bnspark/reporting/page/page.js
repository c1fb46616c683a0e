const frame = document.querySelector(".graph");
const picture = frame.firstElementChild;
const natural = picture.viewBox.baseVal;
const names = [...document.querySelectorAll("#names option")].map((option) => option.value.toLowerCase());

function centre(x, y) {
  frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
}

function scale(factor) {
  const x = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
  const y = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
  picture.style.cssText = factor ? `width: ${Math.min(factor, 2) * natural.width}px; max-width: none` : "";
  centre(x, y);
}

function mark(place) {
  for (const marked of picture.querySelectorAll(".marked")) marked.classList.remove("marked");
  for (const each of picture.querySelectorAll(`#n${place}, [data-ends~="${place}"]`)) each.classList.add("marked");
}

function find(text) {
  const place = names.includes(text) ? names.indexOf(text) : names.findIndex((name) => text && name.includes(text));
  mark(place);
  if (place < 0) return;
  if (picture.clientWidth < 0.6 * natural.width) scale(0.9);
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
  button.onclick = () => scale((button.dataset.zoom * picture.clientWidth) / natural.width);
}
for (const action of [find, filter]) {
  document.getElementById(action.name)?.addEventListener("input", (event) => action(event.target.value.trim().toLowerCase()));
}
for (const node of picture.querySelectorAll(".node")) node.onmouseenter = () => mark(node.id.slice(1));
document.addEventListener("click", (event) => {
  const table = document.querySelector(`details${event.target.closest("a")?.getAttribute("href") ?? "#none"}`);
  if (table) Object.assign(table, { open: true, hidden: false });
});
