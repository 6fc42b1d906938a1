// On a phone the sidebar covers the page, and Streamlit closes it only after a click on its own navigation.
if (!window.isMenuListenerAdded) {
  window.isMenuListenerAdded = true;
  document.addEventListener(
    "click",
    (event) => {
      if (event.target.closest(".st-key-menu a") && matchMedia("(max-width: 767px)").matches) {
        const selector = '[data-testid="stSidebar"][data-collapsed="false"] [data-testid="stSidebarCollapseButton"] button';
        setTimeout(() => document.querySelector(selector)?.click());
      }
    },
    true,
  );
}
