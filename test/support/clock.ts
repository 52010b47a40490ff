/** A clock for `createHost` that moves only when told to. */
export function fakeClock(start: string | number = Date.now()) {
  let now = new Date(start).getTime();
  const pending = new Set<{ at: number; callback(): void }>();
  function ringDue() {
    for (const timer of [...pending]) if (timer.at <= now && pending.delete(timer)) timer.callback();
  }
  return {
    now: () => now,
    after(ms: number, callback: () => void) {
      const timer = { at: now + ms, callback };
      pending.add(timer);
      if (ms <= 0) setImmediate(ringDue);
      return () => void pending.delete(timer);
    },
    /** In one jump, as after a laptop's sleep. */
    set(time: string | number) {
      const jump = new Date(time).getTime() - now;
      // A timeout is a length of time, which a clock that is set back does not stretch.
      if (jump < 0) for (const timer of pending) timer.at += jump;
      now += jump;
      ringDue();
    },
    pass(seconds: number) {
      this.set(now + seconds * 1000);
    },
  };
}
