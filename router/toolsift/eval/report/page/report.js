const [words, fault, tag, count] = ["words", "fault", "tag", "count"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#failures tbody tr")].map((element) => ({
  element,
  text: [...element.cells].map((cell) => cell.textContent).join(" ").toLowerCase(),
  faults: JSON.parse(element.dataset.faults),
  tags: JSON.parse(element.dataset.tags),
}));

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.element.hidden = !(
      wanted.every((word) => row.text.includes(word)) &&
      (!fault.value || row.faults.includes(fault.value)) &&
      (!tag.value || row.tags.includes(tag.value))
    );
  }
  count.value = `${rows.filter((row) => !row.element.hidden).length} of ${rows.length}`;
}

words.form.addEventListener("input", filter);
words.form.addEventListener("submit", (event) => event.preventDefault());
for (const button of document.querySelectorAll(".map button")) {
  button.addEventListener("click", () => {
    words.form.reset();
    words.value = button.textContent;
    filter();
    document.getElementById("failures").scrollIntoView();
  });
}
filter();
