// The line above every page. It also keeps the address equal to the view, without adding to the browser's history.

export default function ({ data, parentElement }) {
  let line = parentElement.querySelector(".masthead");
  line ??= parentElement.appendChild(Object.assign(document.createElement("div"), { className: "masthead" }));
  line.replaceChildren(
    ...Object.entries(data.parts)
      .filter(([, words]) => words)
      .map(([part, textContent]) =>
        Object.assign(document.createElement("span"), { className: `masthead-${part}`, textContent }),
      ),
  );
  if (data.query !== null) {
    window.history.replaceState(window.history.state, "", location.pathname + (data.query && `?${data.query}`));
  }
}
