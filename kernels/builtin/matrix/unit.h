// What a header for one vendor's matrix units can rely on, and what it must define. nvidia.h is an example.
//
// A warp of WARP work items multiplies fragments, and adds the products to a block of 16 x 16 sums. A fragment has 16
// rows of a, or 16 columns of b, and a step of the depth, which is 32 bytes of each. A_TYPE and B_TYPE are the factors'
// types: both f16, both bf16, both f32 (which the units round to tf32), or each s8 or u8.
//
// A fragment comes from a slice in local memory, which is lines of `pitch` pieces of 16 bytes. In a `deep` slice a line
// is one row of a or one column of b. Otherwise it is one term of them all, and the factors have 16 bits.
//
// The header defines WARP, the types `fragment` and `block`, and these. A whole warp calls the last three together.
//   copy_piece(to, from, exists)   starts to copy a piece to local memory, or zeros, without a read
//   end_copies()                   ends a group of copies
//   AWAIT_COPIES(left)             waits until at most so many of the work item's groups are under way
//   load_fragment(slice, pitch, deep, first, step, is_a)   the one that starts at row or column `first`
//   multiply(sums, a, b)           gives the block with the products added
//   store_block(to, pitch, sums)   writes the block's rows to local memory, `pitch` numbers apart

// By the numbers of codec.h's types, since the preprocessor does not know their names.
#define FACTOR_BYTES (A_TYPE == 0 ? 4 : A_TYPE <= 3 ? 1 : 2)
#define IS_INTEGER (FACTOR_BYTES == 1)
#define IN_PIECE (16 / FACTOR_BYTES)  // Factors.
#define IN_STEP (2 * IN_PIECE)

#if FACTOR_BYTES == 1
typedef uchar factor;
#elif FACTOR_BYTES == 2
typedef ushort factor;
#else
typedef uint factor;
#endif

// The pieces of a line are shuffled, so that the same piece of 8 lines in a row lies in 8 different memory banks.
// The pattern repeats after 8 lines. `pitch` is a power of two.
static inline uint piece_at(const uint line, const uint piece, const uint pitch)
{
    return line * pitch + (piece ^ line / max(1u, 8 / pitch) % min(8u, pitch));
}
