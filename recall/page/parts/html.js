import htm from "htm";
import { h } from "preact";

/**
 * Whatever is put into one of these templates is a value, so users' text can never become markup.
 * As in JSX, a line break beside a tag or a value leaves no space.
 */
export const html = htm.bind(h);

export const classes = (...names) => names.filter(Boolean).join(" ");
