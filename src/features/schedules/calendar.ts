// Times of day in a time zone. A "wall" time is what its clocks show, counted as if that were UTC.
import { Cron } from "croner";

const MINUTE = 60_000;
const DAY = 86_400_000;

function wallAt(instant: number, timeZone: string): number {
  const { offsetNanoseconds } = Temporal.Instant.fromEpochMilliseconds(instant).toZonedDateTimeISO(timeZone);
  return instant + offsetNanoseconds / 1e6;
}

/** The first moment at which the clocks show this time or, if they skip it, the first minute after it. */
function instantOf(wall: number, timeZone: string): number {
  const offsets = [wall - DAY, wall + DAY].map((near) => wallAt(near, timeZone) - near);
  for (let shown = wall; ; shown += MINUTE) {
    const instants = offsets.map((offset) => shown - offset).filter((each) => wallAt(each, timeZone) === shown);
    if (instants.length) return Math.min(...instants);
  }
}

/** Undefined if the pattern never matches again. Throws on a pattern or a zone that makes no sense. */
export function nextMatch(pattern: string, timeZone: string, after: number): number | undefined {
  const cron = new Cron(pattern, { utcOffset: 0, mode: "5-part" });
  for (let wall = cron.nextRun(new Date(wallAt(after, timeZone))); wall; wall = cron.nextRun(wall)) {
    const instant = instantOf(wall.getTime(), timeZone);
    // In an hour that comes twice, a time that is still ahead on the clock may have been had already.
    if (instant > after) return instant;
  }
  return undefined;
}
