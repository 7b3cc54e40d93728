/** The change to the URL that shows the facts and the messages behind a node or an edge. */
export const showAbout = (id) => ({
  about: id,
  topic: null,
  message: null,
  fact: null,
  show: null,
  category: null,
  panel: "facts",
});

export const verbOf = (edge) => edge.relation.toLowerCase().replaceAll("_", " ");
