// Fits a page that Airflow serves into Airflow: its theme, its side bar, and the DAG whose tab it is in.
"use strict";

{
  const { airflow, dag } = document.currentScript.dataset;
  const STREAMS = `${airflow}/plugin/fdesl`;
  const NARROWEST_TAB = 300;
  const host = window.frameElement && parent.document.documentElement;

  const paint = () => {
    const theme = host ? host.style.colorScheme : localStorage.getItem("theme");
    const media = { dark: "all", light: "not all" }[theme];
    if (media) document.getElementById("dark").media = media;
  };
  paint();

  // The frame may not load another page in its place, so this goes through Airflow's own router.
  const go = (path, how = "pushState") => {
    parent.history[how](parent.history.state, "", path);
    parent.dispatchEvent(new parent.PopStateEvent("popstate"));
  };

  if (host) {
    new MutationObserver(paint).observe(host, { attributes: true });

    // A page leaves the tab of another DAG, and a tab that a phone has no room for.
    const path = parent.location.pathname;
    const isOwnTab = path.startsWith(`${airflow}/dags/${dag}/`);
    const isSqueezed = parent.innerWidth - frameElement.getBoundingClientRect().left < NARROWEST_TAB;
    if (!path.startsWith(STREAMS) && (!isOwnTab || isSqueezed)) {
      go(STREAMS + location.pathname + location.search, isOwnTab ? "replaceState" : "pushState");
    }

    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[target=_top]");
      if (!link || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      go(link.pathname);
    });

    // Airflow leaves the frame where it is when its entry in the side bar is chosen again.
    const toOverview = (event) => {
      if (event.target.closest("a")?.pathname === STREAMS && parent.location.pathname.startsWith(STREAMS)) {
        location.replace(`${airflow}/fdesl/`);
      }
    };
    host.addEventListener("click", toOverview);
    addEventListener("pagehide", () => host.removeEventListener("click", toOverview));
  }
}
