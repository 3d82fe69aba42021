// SPDX-License-Identifier: GPL-2.0
/* Varints, checksums, clock arithmetic and escaping. */
#include "user/lib/recording/line.h"
#include "user/lib/text.h"
#include "uapi/format.h"
#include "uapi/varint.h"
#include "user/cli/print.h"
#include "user/lib/text.h"
#include "support/random.h"

#include "kselftest_harness.h"

#define ROUNDS 200000

static unsigned int expected_size(u64 value)
{
	unsigned int size = 1;

	while (size < 9 && value >> 7 * size)
		size++;
	return size;
}

TEST(varints_round_trip_in_the_fewest_bytes)
{
	u64 seed = 1, value, back;
	u8 bytes[TSYNC_VARINT_MAX], small[TSYNC_VARINT_MAX];

	for (int i = 0; i < ROUNDS; i++) {
		/* First the values around each power of two. */
		value = i < 3 * 64 ? (1ULL << i / 3) + i % 3 - 1 : random_any_size(&seed);
		ASSERT_EQ(expected_size(value), tsync_put_varint(bytes, value) - bytes);
		ASSERT_EQ(expected_size(value), tsync_get_varint(bytes, &back) - bytes);
		ASSERT_EQ(value, back);
		ASSERT_EQ((s64)value, tsync_unzigzag(tsync_zigzag(value)));
		if (value >= TSYNC_VARINT_SMALL)
			continue;
		ASSERT_EQ(expected_size(value), tsync_put_small(small, value) - small);
		ASSERT_EQ(0, memcmp(bytes, small, expected_size(value)));
	}
}

TEST(varints_have_the_documented_bytes)
{
	u8 bytes[TSYNC_VARINT_MAX];

	tsync_put_varint(bytes, 5);
	EXPECT_EQ(0x0b, bytes[0]);
	tsync_put_varint(bytes, 300);
	EXPECT_EQ(0, memcmp(bytes, "\xb2\x04", 2));
	tsync_put_varint(bytes, 1ULL << 56);
	EXPECT_EQ(0, memcmp(bytes, "\0\0\0\0\0\0\0\0\1", 9));
}

TEST(any_flipped_bit_changes_the_checksum)
{
	u8 bytes[TSYNC_PIECE_MAX] = {}, payload[103];
	struct tsync_piece *piece = (void *)bytes;
	u64 seed = 2;
	u32 size;

	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = random_next(&seed);
	size = tsync_piece_make(piece, TSYNC_PIECE_WATERMARK, payload, sizeof(payload));
	for (u32 bit = 8 * offsetof(struct tsync_piece, version); bit < 8 * size; bit++) {
		bytes[bit / 8] ^= 1 << bit % 8;
		if (__le32_to_cpu(piece->length) <= TSYNC_BLOCK_SIZE)
			ASSERT_NE(__le32_to_cpu(piece->checksum), tsync_piece_checksum(piece));
		bytes[bit / 8] ^= 1 << bit % 8;
	}
	EXPECT_EQ(__le32_to_cpu(piece->checksum), tsync_piece_checksum(piece));
}

TEST(the_32_bit_product_equals_the_128_bit_one)
{
	u64 seed = 3;

	for (int i = 0; i < ROUNDS; i++) {
		u64 a = random_any_size(&seed), b = i % 2 ? random_any_size(&seed) : ~0ULL;
		unsigned int shift = random_between(&seed, 0, 63);

		ASSERT_EQ((u64)((unsigned __int128)a * b >> shift),
			  tsync_mul_shift_portable(a, b, shift));
	}
}

TEST(an_unscaled_guest_gets_its_hosts_very_nanosecond)
{
	u64 seed = 4;

	for (int i = 0; i < ROUNDS; i++) {
		struct tsync_line host = { random_next(&seed), random_next(&seed) >> 8,
					   tsync_slope(1e9 / random_between(&seed, 1e6, 5e9)) };
		struct tsync_mapping mapping = { random_next(&seed), 1ULL << 48, 48 };
		struct tsync_line guest = tsync_guest_line(&host, &mapping, host.counter);
		u64 counter = host.counter + random_between(&seed, 0, 1ULL << 45) - (1ULL << 44);

		ASSERT_EQ(tsync_line_at(&host, counter),
			  tsync_line_at(&guest, counter + mapping.offset));
	}
}

static const char *escaped(char *(*escape)(char *, const char *, size_t), const char *text)
{
	static char buffer[256];

	*escape(buffer, text, strlen(text)) = '\0';
	return buffer;
}

TEST(text_stays_text)
{
	EXPECT_STREQ("caf\xc3\xa9 \"a\"", escaped(tsync_escape, "caf\xc3\xa9 \"a\""));
	EXPECT_STREQ("\\x1b[2J\\x0a\\\\\\x7f", escaped(tsync_escape, "\033[2J\n\\\x7f"));
	/* A C1 control, a change of direction, an overlong form, a surrogate, and a cut. */
	EXPECT_STREQ("\\xc2\\x9b\\xe2\\x80\\x8f\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82",
		     escaped(tsync_escape, "\xc2\x9b\xe2\x80\x8f\xc0\xaf\xed\xa0\x80\xe2\x82"));
	EXPECT_STREQ("\\\"\\\\\\u001b\\u009b\\ufffd\xf0\x9f\x95\x91",
		     escaped(tsync_escape_json, "\"\\\033\xc2\x9b\xff\xf0\x9f\x95\x91"));
}

TEST(numbers_are_printed_as_printf_prints_them)
{
	char ours[32], theirs[32];
	u64 seed = 1;

	for (u64 i = 0, power = 1; i < 200000; i++, power = i % 20 ? power * 10 : 1) {
		u64 value = i < 40 ? power - i / 20 : random_any_size(&seed);

		*print_unsigned(ours, value) = '\0';
		sprintf(theirs, "%llu", value);
		ASSERT_STREQ(theirs, ours);
		*print_digits(ours, value % EIGHT_DIGITS, 3) = '\0';
		sprintf(theirs, "%03llu", value % EIGHT_DIGITS);
		ASSERT_STREQ(theirs, ours);
	}
}

TEST(a_short_text_is_plain_only_if_escaping_leaves_it_alone)
{
	for (size_t length = 0; length <= TSYNC_SHORT_TEXT; length++) {
		for (int last = 1; last <= UINT8_MAX; last++) {
			char text[TSYNC_SHORT_TEXT + 1] = "",
						     escaped[sizeof(text) * TSYNC_ESCAPE_GROWTH];
			bool same;

			memset(text, 'a', length);
			text[length - !!length] = length ? (char)last : 0;
			same = tsync_escape_json(escaped, text, length) == escaped + length;
			ASSERT_EQ(same && length < TSYNC_SHORT_TEXT ? (int)length : -1,
				  tsync_plain_length(text));
		}
	}
}

TEST_HARNESS_MAIN
