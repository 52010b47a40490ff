/** One word for a POSIX shell. */
export const shellQuote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
