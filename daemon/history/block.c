/* daemon/history/block.c: lists of steps, and their compression by columns. */
#include "daemon/history/block.h"

#include "daemon/core/codec.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>
#include <zstd.h>

/* A step as a row: its second less that of the step before, its words, and the size of its bytes.
 */
#define ROW_MAX (1 + STEP_WORDS_MAX + 1)
#define COMPRESSED 0x80 /* In a block's first byte, with the shape. */
#define CHECKSUM_SIZE 4
#define COMPRESS_FROM 96	  /* Shorter lists gain nothing. */
#define EXPANDED_MAX (256u << 20) /* No block is larger, and none can claim to be. */

struct block_coder {
	ZSTD_CCtx *packer;
	ZSTD_DCtx *unpacker;
	struct buffer rows, bytes, plane, block;
};

static size_t row_size(enum step_shape shape)
{
	return 1 + step_n_words(shape) + step_has_bytes(shape);
}

void step_list_add(struct step_list *list, enum step_shape shape, const struct step *step)
{
	size_t n = row_size(shape), size = step_has_bytes(shape) ? step->size : 0;
	uint8_t *next = (uint8_t *)buffer_reserve(&list->bytes, n * CODEC_NUMBER_MAX + size);
	uint64_t row[ROW_MAX];

	if (!next)
		return;
	row[0] = codec_fold(step->second - list->last);
	row[n - 1] = size;
	step_to_words(shape, step, row + 1);
	for (size_t i = 0; i < n; i++)
		next = codec_put(next, row[i]);
	if (size > 0)
		memcpy(next, step->bytes, size);
	buffer_commit(&list->bytes, (char *)next + size);
	list->last = step->second;
}

/* Takes a row's bytes from `in`. *step is the step before. */
static bool step_of_row(enum step_shape shape, const uint64_t *row, struct decoder *in,
			struct step *step)
{
	uint64_t size = step_has_bytes(shape) ? row[row_size(shape) - 1] : 0;

	if (in->error || size > decoder_left(in) || row[0] > 4 * HISTORY_SECOND_MAX)
		return false;
	step->second += codec_unfold(row[0]);
	step->bytes = in->next;
	step->size = (size_t)size;
	in->next += size;
	return llabs(step->second) < HISTORY_SECOND_MAX && step_from_words(shape, row + 1, step);
}

static void read_row(struct decoder *in, size_t n, uint64_t *row)
{
	for (size_t i = 0; i < n; i++)
		row[i] = in->next < in->end && *in->next < 0x80 ? *in->next++ : decode_uint(in);
}

bool step_list_each(const void *bytes, size_t size, enum step_shape shape, step_visitor *visit,
		    void *context)
{
	struct decoder in = decoder_of(size > 0 ? bytes : "", size);
	size_t n = row_size(shape);
	uint64_t row[ROW_MAX] = { 0 };
	struct step step = { 0 };

	while (decoder_left(&in) > 0) {
		read_row(&in, n, row);
		if (!step_of_row(shape, row, &in, &step))
			return false;
		visit(context, &step);
	}
	return true;
}

struct block_coder *block_coder_new(void)
{
	struct block_coder *coder = calloc(1, sizeof(*coder));

	if (!coder)
		return NULL;
	coder->packer = ZSTD_createCCtx();
	coder->unpacker = ZSTD_createDCtx();
	if (!coder->packer || !coder->unpacker) {
		block_coder_free(coder);
		return NULL;
	}
	/* Short matches in noise cost more than the bytes that they stand for. */
	(void)ZSTD_CCtx_setParameter(coder->packer, ZSTD_c_compressionLevel, 1);
	(void)ZSTD_CCtx_setParameter(coder->packer, ZSTD_c_minMatch, 7);
	return coder;
}

void block_coder_free(struct block_coder *coder)
{
	if (!coder)
		return;
	(void)ZSTD_freeCCtx(coder->packer);
	(void)ZSTD_freeDCtx(coder->unpacker);
	buffer_done(&coder->rows);
	buffer_done(&coder->bytes);
	buffer_done(&coder->plane);
	buffer_done(&coder->block);
	free(coder);
}

/* A column is its first number, then each further one, or its change, less the least of those. */
struct column {
	bool of_changes;
	unsigned n_planes; /* Bytes of each. */
	uint64_t first, least;
};

static uint64_t column_at(const uint64_t *cell, size_t stride, bool of_changes)
{
	return of_changes ? codec_fold((int64_t)(*cell - *(cell - stride))) : *cell;
}

static struct column choose_column(const uint64_t *cells, size_t stride, size_t n)
{
	uint64_t least[2] = { UINT64_MAX, UINT64_MAX }, most[2] = { 0, 0 };
	struct column column = { .first = cells[0] };

	for (size_t i = 1; i < n; i++)
		for (int changes = 0; changes < 2; changes++) {
			uint64_t value = column_at(cells + i * stride, stride, changes);

			least[changes] = MIN(least[changes], value);
			most[changes] = MAX(most[changes], value);
		}
	if (n == 1)
		return column;
	column.of_changes = most[1] - least[1] < most[0] - least[0];
	column.least = least[column.of_changes];
	for (uint64_t range = most[column.of_changes] - column.least; range > 0; range >>= 8)
		column.n_planes++;
	return column;
}

/* Each flush ends a block of zstd's, and so gives what follows a Huffman table of its own. */
static void squeeze(struct block_coder *coder, const struct buffer *bytes, ZSTD_EndDirective end)
{
	size_t room = ZSTD_compressBound(bytes->size) + 64;
	ZSTD_outBuffer out = { buffer_reserve(&coder->block, room), room, 0 };
	ZSTD_inBuffer in = { bytes->data, bytes->size, 0 };

	if (!out.dst || ZSTD_compressStream2(coder->packer, &out, &in, end) != 0)
		coder->block.failed = true;
	else
		buffer_commit(&coder->block, (char *)out.dst + out.pos);
}

static void squeeze_column(struct block_coder *coder, const struct column *column,
			   const uint64_t *cells, size_t stride, size_t n)
{
	for (unsigned shift = 0; shift < 8 * column->n_planes; shift += 8) {
		char *next;

		coder->plane.size = 0;
		next = buffer_reserve(&coder->plane, n);
		if (!next)
			return;
		for (size_t i = 1; i < n; i++)
			*next++ =
				(char)((column_at(cells + i * stride, stride, column->of_changes) -
					column->least) >>
				       shift);
		buffer_commit(&coder->plane, next);
		squeeze(coder, &coder->plane, ZSTD_e_flush);
	}
}

static void compress_list(struct block_coder *coder, enum step_shape shape,
			  const struct buffer *list)
{
	struct decoder in = decoder_of(list->data, list->size);
	size_t width = row_size(shape), n = 0, expanded = 0;
	struct column columns[ROW_MAX];
	uint64_t row[ROW_MAX] = { 0 };
	const uint64_t *rows;

	for (; decoder_left(&in) > 0; n++) {
		size_t size;

		read_row(&in, width, row);
		size = step_has_bytes(shape) ? (size_t)row[width - 1] : 0;
		buffer_add(&coder->rows, row, width * sizeof(*row));
		buffer_add(&coder->bytes, in.next, size);
		in.next += size;
	}
	if (coder->rows.failed)
		return;
	rows = BUFFER_ITEMS(&coder->rows, uint64_t);
	encode_uint(&coder->block, n);
	for (size_t i = 0; i < width; i++) {
		columns[i] = choose_column(rows + i, width, n);
		encode_uint(&coder->block, columns[i].n_planes * 2 + columns[i].of_changes);
		encode_uint(&coder->block, columns[i].first);
		encode_uint(&coder->block, columns[i].least);
		expanded += columns[i].n_planes * (n - 1);
	}
	(void)ZSTD_CCtx_reset(coder->packer, ZSTD_reset_session_only);
	(void)ZSTD_CCtx_setPledgedSrcSize(coder->packer, expanded + coder->bytes.size);
	for (size_t i = 0; i < width; i++)
		squeeze_column(coder, &columns[i], rows + i, width, n);
	squeeze(coder, &coder->bytes, ZSTD_e_end);
}

static void reset(struct block_coder *coder)
{
	struct buffer *all[] = { &coder->rows, &coder->bytes, &coder->plane, &coder->block };

	for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++) {
		all[i]->size = 0;
		all[i]->failed = false;
	}
}

static uint32_t checksum(uint64_t id, const void *bytes, size_t size)
{
	return htole32((uint32_t)XXH3_64bits_withSeed(bytes, size, id));
}

const struct buffer *block_encode(struct block_coder *coder, uint64_t id, enum step_shape shape,
				  const struct buffer *list, bool compress)
{
	struct buffer *block = &coder->block;
	uint32_t sum;

	reset(coder);
	compress = compress && list->size >= COMPRESS_FROM && list->size < EXPANDED_MAX / 8;
	if (compress) {
		buffer_add_byte(block, (char)(shape | COMPRESSED));
		compress_list(coder, shape, list);
	}
	if (!compress || block->size > list->size || block->failed || coder->rows.failed ||
	    coder->bytes.failed || coder->plane.failed) {
		reset(coder);
		buffer_add_byte(block, (char)shape);
		buffer_add(block, list->data, list->size);
	}
	sum = checksum(id, block->data, block->size);
	buffer_add(block, &sum, CHECKSUM_SIZE);
	return block->failed ? NULL : block;
}

/* Leaves the planes, and then the steps' bytes, in coder->bytes. */
static int expand(struct block_coder *coder, const struct decoder *in)
{
	unsigned long long size = ZSTD_getFrameContentSize(in->next, decoder_left(in));
	char *room;

	if (in->error || size > EXPANDED_MAX)
		return -EBADMSG;
	room = buffer_reserve(&coder->bytes, (size_t)size);
	if (!room)
		return -ENOMEM;
	if (ZSTD_decompressDCtx(coder->unpacker, room, (size_t)size, in->next, decoder_left(in)) !=
	    size)
		return -EBADMSG;
	buffer_commit(&coder->bytes, room + size);
	return 0;
}

static int each_compressed(struct block_coder *coder, enum step_shape shape, struct decoder in,
			   step_visitor *visit, void *context)
{
	size_t width = row_size(shape), n = (size_t)decode_below(&in, EXPANDED_MAX / 8);
	struct column columns[ROW_MAX] = { 0 };
	uint64_t row[ROW_MAX] = { 0 }, planes_size = 0;
	struct step step = { 0 };
	const uint8_t *planes;
	int r;

	for (size_t i = 0; i < width; i++) {
		unsigned form = (unsigned)decode_below(&in, 2 * 8 + 2);

		columns[i].of_changes = form & 1;
		columns[i].n_planes = form / 2;
		row[i] = decode_uint(&in);
		columns[i].least = decode_uint(&in);
		planes_size += (uint64_t)columns[i].n_planes * (n - 1);
	}
	r = n > 0 ? expand(coder, &in) : -EBADMSG;
	if (r < 0 || planes_size > coder->bytes.size)
		return r < 0 ? r : -EBADMSG;
	planes = (const uint8_t *)coder->bytes.data;
	in = decoder_of(planes + planes_size, coder->bytes.size - (size_t)planes_size);
	for (size_t at = 0;; at++) {
		if (!step_of_row(shape, row, &in, &step))
			return -EBADMSG;
		visit(context, &step);
		if (at == n - 1)
			return 0;
		for (size_t i = 0, plane = 0; i < width; i++) {
			uint64_t value = columns[i].least;

			for (unsigned k = 0; k < columns[i].n_planes; k++)
				value += (uint64_t)planes[plane++ * (n - 1) + at] << 8 * k;
			row[i] = columns[i].of_changes ? row[i] + (uint64_t)codec_unfold(value)
						       : value;
		}
	}
}

int block_each(struct block_coder *coder, uint64_t id, enum step_shape shape, const void *block,
	       size_t size, step_visitor *visit, void *context)
{
	const uint8_t *bytes = block;
	uint32_t sum;

	if (size < 1 + CHECKSUM_SIZE)
		return -EBADMSG;
	size -= CHECKSUM_SIZE;
	sum = checksum(id, bytes, size);
	if (memcmp(&sum, bytes + size, CHECKSUM_SIZE) != 0 ||
	    (bytes[0] & ~COMPRESSED) != (int)shape)
		return -EBADMSG;
	if (!(bytes[0] & COMPRESSED))
		return step_list_each(bytes + 1, size - 1, shape, visit, context) ? 0 : -EBADMSG;
	reset(coder);
	return each_compressed(coder, shape, decoder_of(bytes + 1, size - 1), visit, context);
}
