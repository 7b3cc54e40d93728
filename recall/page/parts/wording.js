// Dates, numbers and long texts, as the reader sees them.

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (iso) => format.format(new Date(iso));
};

export const day = formatter({ dateStyle: "medium" });
export const minute = formatter({ dateStyle: "medium", timeStyle: "short" });

/** For a day with no time, which is the same day in every zone. */
export const calendarDay = formatter({ dateStyle: "medium", timeZone: "UTC" });

export const span = (first, last) => (first === last ? first : `${first} to ${last}`);
export const number = (value) => value.toLocaleString();
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** It never cuts a character of two code units in half. */
export const clip = (text, length) =>
  text.length > length ? `${text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "")}…` : text;
