// Filters the failures. The controls are the one state, and the rows always follow them.
const form = document.querySelector("#failures form");
const controls = [...form.elements].filter((control) => control.name);
const rows = [...document.querySelectorAll("#failures tbody tr")].map((element) => ({
  element,
  filters: JSON.parse(element.dataset.filters),
  text: [...element.querySelectorAll(".request, td:first-child")]
    .map((part) => part.textContent.toLowerCase())
    .join(" "),
}));

function fits(row, { name, value }) {
  if (name === "words") {
    return value.toLowerCase().split(/\s+/).every((word) => row.text.includes(word));
  }
  return !value || row.filters[name].includes(value);
}

function filter() {
  for (const row of rows) {
    row.element.hidden = !controls.every((control) => fits(row, control));
  }
  const shown = rows.filter((row) => !row.element.hidden).length;
  document.getElementById("count").value = `${shown} of ${rows.length}`;
  // Back and Reload find the filters here.
  const values = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
  history.replaceState(values, "");
}

function show(values) {
  for (const control of controls) {
    const value = values[control.name] ?? "";
    // A tool with no failure is not on the list, and choosing it must show no rows.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.add(new Option(value, value));
    }
    control.value = value;
  }
  filter();
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
for (const button of document.querySelectorAll("[data-show]")) {
  button.addEventListener("click", () => {
    show(JSON.parse(button.dataset.show));
    document.getElementById("failures").scrollIntoView();
    form.querySelector("button").focus({ preventScroll: true });
  });
}
for (const event of ["pageshow", "popstate"]) {
  addEventListener(event, () => show(history.state ?? {}));
}

// Paper has nothing to click, so all that is folded is printed open.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
