// What bundled libraries get for "node:process". To import the real one opens all three standard streams.
export default process;
