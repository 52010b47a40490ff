export default ({ amount, estimate }) => ({ claimed_amount: amount, estimate });
