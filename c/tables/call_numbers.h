/* The three posteriors and the level of a methylome's row as hmmimpute prints them, all read at once. */
#pragma once

#include "tables/numbers.h"

enum { POSTERIOR_BYTES = 7, LEVEL_BYTES = 8 }; /* "\td.dddd" and "d.dddddd" */

typedef uint8_t byte_lanes __attribute__((vector_size(16)));
typedef uint16_t pair_lanes __attribute__((vector_size(16)));
typedef int32_t int_lanes __attribute__((vector_size(16)));
typedef uint64_t word_lanes __attribute__((vector_size(16)));
typedef float float_lanes __attribute__((vector_size(16)));

/* How two numbers stand in eight bytes each, with the point in the first four. */
typedef struct {
    byte_lanes least, range; /* of each byte */
    pair_lanes even_weights, odd_weights, pair_weights;
} number_shapes;

/* The values of the digits in each four bytes. Bytes that do not fit the shapes leave their mark in `misfits`. */
INLINE float_lanes read_halves(const uint8_t *first, const uint8_t *second, const number_shapes *shapes,
                               byte_lanes *misfits) {
    byte_lanes digits = (byte_lanes)(word_lanes){load_word(first), load_word(second)} - shapes->least;
    *misfits |= (byte_lanes)(digits > shapes->range);
    pair_lanes pairs = (pair_lanes)digits;
    pairs = (pairs & 0xFF) * shapes->even_weights + (pairs >> 8) * shapes->odd_weights;
    int_lanes weighted = (int_lanes)(pairs * shapes->pair_weights);
    return __builtin_convertvector((weighted & 0xFFFF) + (weighted >> 16), float_lanes);
}

/* The byte before `posteriors` must be readable. Single precision rounds these quotients as double precision would. */
INLINE bool read_call_numbers(const uint8_t *posteriors, const uint8_t *level, float_lanes *values) {
    static const number_shapes two_posteriors = {
        {0, '\t', '0', '.', '0', '0', '0', '0', 0, '\t', '0', '.', '0', '0', '0', '0'},
        {255, 0, 1, 0, 9, 9, 9, 9, 255, 0, 1, 0, 9, 9, 9, 9},
        {0, 1, 10, 10, 0, 1, 10, 10},
        {0, 0, 1, 1, 0, 0, 1, 1},
        {0, 1, 100, 1, 0, 1, 100, 1}};
    static const number_shapes posterior_and_level = {
        {0, '\t', '0', '.', '0', '0', '0', '0', '0', '.', '0', '0', '0', '0', '0', '0'},
        {255, 0, 1, 0, 9, 9, 9, 9, 1, 0, 9, 9, 9, 9, 9, 9},
        {0, 1, 10, 10, 1, 10, 10, 10},
        {0, 0, 1, 1, 0, 1, 1, 1},
        {0, 1, 100, 1, 100, 1, 100, 1}};
    const uint8_t *word = posteriors - 1;
    byte_lanes misfits = {0};
    float_lanes a = read_halves(word, word + POSTERIOR_BYTES, &two_posteriors, &misfits);
    float_lanes b = read_halves(word + 2 * POSTERIOR_BYTES, level, &posterior_and_level, &misfits);
    float_lanes high = {a[0], a[2], b[0], b[2]}, low = {a[1], a[3], b[1], b[3]}, ones = {1e4f, 1e4f, 1e4f, 1e6f};
    float_lanes digits = high * 1e4f + low;
    *values = digits / ones;
    word_lanes faults = (word_lanes)misfits | (word_lanes)(digits > ones);
    return !(faults[0] | faults[1]);
}
