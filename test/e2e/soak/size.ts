// The whole soak takes about half an hour. CI sets these to run a short form.
export const KILLS = Number(process.env.SOAK_KILLS ?? 1000);
export const LOAD_SECONDS = Number(process.env.SOAK_SECONDS ?? 600);
export const SEED = Number(process.env.SOAK_SEED ?? 1);
