"use strict";

/** Follows the system until the reader chooses. */
function offerThemes(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    find("#theme").setAttribute("aria-pressed", dark);
    onChange();
  };
  system.addEventListener("change", () => apply(system.matches));
  find("#theme").addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
  apply(system.matches);
}

async function main() {
  const run = await readRun(find("#data").textContent);
  const list = new TestList(run);
  showSummary(run, list);
  const timeline = run.attempts.size > 0 ? new Timeline(run, list) : null;
  offerThemes(() => timeline?.paint());

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === find("#search")) return;
    event.preventDefault();
    find("#search").focus();
  });
  document.body.dataset.ready = "true";
}

main();
