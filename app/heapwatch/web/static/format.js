// Figures as people read them. What was not reported is a dash, never a zero.

export const UNKNOWN = "–";

const BYTE_SCALES = [[1, " B"], [2 ** 10, " KiB"], [2 ** 20, " MiB"], [2 ** 30, " GiB"], [2 ** 40, " TiB"]];
const SCALES = {
  bytes: BYTE_SCALES,
  bytes_per_second: BYTE_SCALES.map(([size, suffix]) => [size, `${suffix}/s`]),
  ns: [[1, " ns"], [1e3, " µs"], [1e6, " ms"], [1e9, " s"], [60e9, " min"], [3600e9, " h"], [86400e9, " d"]],
  share: [[0.01, "%"]],
  count: [[1, ""]],
  per_second: [[1, "/s"]],
  ratio: [[1, "×"]],
};
const RUNTIME_NAMES = { jvm: "JVM", ghc: "GHC", beam: "BEAM", art: "Android" };
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const LARGE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** The size and suffix of the unit that suits `value`. */
export function scaleFor(value, unit) {
  return SCALES[unit].findLast(([size]) => Math.abs(value) >= size) ?? SCALES[unit][0];
}

export function amount(value, unit) {
  if (value == null) return UNKNOWN;
  if (unit === "share" && value > 0 && value < 1e-4) return "<0.01%";
  const [size, suffix] = scaleFor(value, unit);
  const scaled = unit === "share" ? Math.round(value * 1e4) / 100 : value / size;
  return (Math.abs(scaled) < 1000 ? SMALL : LARGE).format(scaled) + suffix;
}

export function counted(count, one, many = `${one}s`) {
  return `${amount(count, "count")} ${count === 1 ? one : many}`;
}

export function runtimeName(runtime) {
  return Object.hasOwn(RUNTIME_NAMES, runtime) ? RUNTIME_NAMES[runtime] : runtime;
}

export function moment(timeNs) {
  const options = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  return new Date(timeNs / 1e6).toLocaleString("en-GB", { ...options, timeZoneName: "short" });
}

export function roughly(lengthNs) {
  const [size, suffix] = scaleFor(Math.max(lengthNs, 1e9), "ns");
  return Math.round(Math.max(lengthNs, 0) / size) + suffix;
}

/** A key that ends in its unit, such as floor_bytes, as a name and a readable value. */
export function evidenceItem(key, value) {
  const [, name, unit] = key.replace(/^(?=bytes_per)/, "rate_").match(/^(.*?)(?:_(bytes_per_second|per_second|bytes|ns|share|ratio))?$/s);
  const words = (unit === "share" || unit === "ratio" ? key : name).replaceAll("_", " ");
  if (typeof value === "number") return [words, amount(value, unit ?? "count")];
  return [words, /^\d{4}-\d\d-\d\dT[\d:]{8}Z$/.test(value) ? moment(Date.parse(value) * 1e6) : value];
}
