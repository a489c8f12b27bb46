"use strict";

/** Follows the system until the reader chooses. The choice is not in the address, since it is not to be shared. */
function offerThemes(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    find("#theme").setAttribute("aria-pressed", dark);
    onChange();
  };
  system.addEventListener("change", () => apply(system.matches));
  find("#theme").addEventListener("click", () => {
    const dark = document.documentElement.dataset.theme !== "dark";
    history.replaceState({ dark }, "");
    apply(dark);
  });
  apply(history.state?.dark ?? system.matches);
}

async function main() {
  const run = await readRun(find("#data").textContent);
  showSummary(run);
  showFindings(run);
  const list = new TestList(run);
  const timeline = run.attempts.size > 0 ? new Timeline(run) : null;
  offerThemes(() => timeline?.paint());
  view.start(() => list.reveal());

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === find("#search")) return;
    event.preventDefault();
    find("#search").focus();
  });
  document.body.dataset.ready = "true";
}

main();
