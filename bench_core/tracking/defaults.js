// Runs before MLflow's UI, whose settings are in local storage. A user's own changes are kept.
(function applyDefaults({ viewState, homeRoute, reportPath }) {
  const getItem = Storage.prototype.getItem;
  // There is one entry for each set of experiments, so each is initialised when first read.
  Storage.prototype.getItem = function (key) {
    const marker = `actionbench.initialised.${key}`;
    if (/^MLflowLocalStorage-.*-ExperimentPage-/.test(key) && !getItem.call(this, marker)) {
      const state = JSON.parse(getItem.call(this, key) ?? "{}");
      this.setItem(key, JSON.stringify({ ...state, ...viewState }));
      this.setItem(marker, "true");
    }
    return getItem.call(this, key);
  };
  const settings = {
    "mlflow.workflowType_v1": "machine_learning", // otherwise experiments open on tracing
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": true, // its panel would cover the metrics
  };
  for (const [key, value] of Object.entries(settings)) {
    if (!localStorage.getItem(key)) localStorage.setItem(key, JSON.stringify(value));
  }
  if (!location.hash) history.replaceState(null, "", homeRoute);

  addEventListener("DOMContentLoaded", () => {
    const bar = document.createElement("nav");
    bar.ariaLabel = "actionbench";
    bar.style = "position: fixed; bottom: 10px; left: 360px; z-index: 10; display: flex; gap: 8px";
    for (const [text, href] of [["All runs", "./"], ["Comparison report", reportPath]]) {
      const link = Object.assign(document.createElement("a"), { textContent: text, href });
      link.style = "padding: 5px 12px; border-radius: 4px; background: #2272b4; color: white";
      bar.append(link);
    }
    document.body.append(bar);
  });
})
