// The words and numbers of Wavefront OBJ text.
//
// The text ends with a line feed, at which every scan stops, and OBJ_PADDING readable bytes follow.
#pragma once

#include "kernel.h"

constexpr size_t OBJ_PADDING = 8;

inline bool is_digit(char c) { return uint8_t(c - '0') < 10; }
inline bool is_blank(char c) { return uint8_t(c) <= ' '; }

// Reads one statement from left to right.
struct ObjCursor {
    const char* at;
    const char* end; // of the text

    // Move to the statement's next word, or return false at its end. A backslash that ends a line
    // joins it to the next, and a word that starts with '#' begins a comment.
    bool next_word() {
        for (;; ++at) {
            if (*at == '\n' || *at == '#')
                return false;
            if (const char* line_feed = continuation()) {
                if (line_feed + 1 == end)
                    return false;
                at = line_feed;
            } else if (!is_blank(*at)) {
                return true;
            }
        }
    }

    bool is_at_word_end() const { return is_blank(*at) || continuation(); }

    void skip_word() {
        while (!is_at_word_end())
            ++at;
    }

    void skip_line() {
        if (*at != '\n')
            at = static_cast<const char*>(memchr(at, '\n', size_t(end - at)));
        ++at;
    }

    // Step over a word if it is this one.
    template <size_t Size> bool take(const char (&word)[Size]) {
        static_assert(Size - 1 <= OBJ_PADDING, "the comparison may read this far");
        if (memcmp(at, word, Size - 1) || !is_blank(at[Size - 1]))
            return false;
        at += Size - 1;
        return true;
    }

    // Read a signed integer, which saturates far beyond any index. No digits give 0.
    int64_t integer() {
        const bool is_negative = *at == '-';
        at += is_negative || *at == '+';
        int64_t value = 0;
        for (; is_digit(*at); ++at)
            value = lower(value * 10 + (*at - '0'), int64_t(1) << 40);
        return is_negative ? -value : value;
    }

    // Read a word as a double, or return false if it is no number. It is correctly rounded up to
    // 15 digits, and else within a few units in the last place. What is not finite becomes NaN.
    bool number(double& value) {
        const bool is_negative = *at == '-';
        at += is_negative || *at == '+';
        constexpr uint64_t MOST = 1000000000000000000;
        const char* first = at;
        uint64_t digits = 0;
        int64_t exponent = 0;
        for (; is_digit(*at); ++at)
            if (digits < MOST)
                digits = digits * 10 + uint64_t(*at - '0');
            else
                ++exponent;
        bool has_digits = at != first;
        if (*at == '.' || *at == ',') { // some programs write their locale's decimal comma
            has_digits |= is_digit(*++at);
            for (; is_digit(*at); ++at)
                if (digits < MOST) {
                    digits = digits * 10 + uint64_t(*at - '0');
                    --exponent;
                }
        }
        if (has_digits && (*at | 0x20) == 'e') {
            ++at;
            exponent += integer();
            has_digits = is_digit(at[-1]);
        }
        if (!has_digits || !is_at_word_end()) {
            // "nan", "-nan(ind)", "inf", and Microsoft's "1.#QNAN" and its kin.
            const char name[3] = {char(first[0] | 0x20), char(first[1] | 0x20),
                                  char(first[2] | 0x20)};
            skip_word();
            value = NAN;
            return !memcmp(name, "nan", 3) || !memcmp(name, "inf", 3) || !memcmp(first, "1.#", 3);
        }
        value = scaled(double(digits), exponent) * (is_negative ? -1 : 1);
        return true;
    }

  private:
    // The line feed after the backslash at the cursor, if only blanks lie between.
    const char* continuation() const {
        if (*at != '\\')
            return nullptr;
        const char* next = at + 1;
        while (*next != '\n' && is_blank(*next))
            ++next;
        return *next == '\n' ? next : nullptr;
    }

    static double scaled(double value, int64_t exponent) {
        static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                        1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22}; // all exact
        exponent = lower(upper(exponent, int64_t(-400)), int64_t(400));
        for (; exponent > 22; exponent -= 22)
            value *= POWERS[22];
        for (; exponent < -22; exponent += 22)
            value /= POWERS[22];
        return exponent < 0 ? value / POWERS[-exponent] : value * POWERS[exponent];
    }
};

// Count the words between two places, where there is no comment and no backslash. `first` is at a
// blank. It takes eight bytes at a time, since a branch for each word would mostly be mispredicted.
inline int64_t count_plain_words(const char* first, const char* end) {
    constexpr uint64_t ONES = 0x0101010101010101, HIGH_BITS = ONES << 7;
    uint64_t words = 0, previous = 0;
    for (; first < end; first += 8) {
        uint64_t bytes;
        memcpy(&bytes, first, 8); // little-endian, as every platform of ours is
        if (end - first < 8)
            bytes &= (uint64_t(1) << 8 * (end - first)) - 1;
        const uint64_t filled =
            ((((bytes & ~HIGH_BITS) + ONES * (0x7f - ' ')) | bytes) >> 7) & ONES;
        words += (filled & ~(filled << 8 | previous)) * ONES >> 56;
        previous = filled >> 56;
    }
    return int64_t(words);
}
