/* Decodes part of a JPEG, and encodes one, with libjpeg-turbo. This is C because libjpeg reports errors by longjmp. */

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum { BGR = 3 };

/* In pixels of the reduced image. Mirrors `Area` in libjpeg.rs. */
struct area {
    uint16_t x, y, width, height;
};

struct failure {
    struct jpeg_error_mgr manager;
    jmp_buf resume;
};

static void fail(j_common_ptr codec) {
    longjmp(((struct failure *)codec->err)->resume, 1);
}

/* Prints nothing. Warnings that mean lost pixels are errors; the rest, such as stray padding, are harmless. */
static void judge_warning(j_common_ptr decoder, int level) {
    int code = decoder->err->msg_code;
    bool lost = code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_JPEG_EOF ||
                code == JWRN_MUST_RESYNC;
    if (level < 0 && lost) {
        fail(decoder);
    }
}

static bool read_area(j_decompress_ptr decoder, unsigned reduction, const struct area *area, unsigned char *out) {
    jpeg_read_header(decoder, TRUE);
    decoder->scale_num = 1;
    decoder->scale_denom = reduction;
    decoder->out_color_space = JCS_EXT_BGR;
    jpeg_start_decompress(decoder);
    JDIMENSION right = area->x + area->width, bottom = area->y + area->height;
    if (right > decoder->output_width || bottom > decoder->output_height) {
        return false;
    }

    /* libjpeg widens the crop leftwards to a block boundary, so rows pass through a buffer of its own. */
    JDIMENSION left = area->x, width = area->width;
    jpeg_crop_scanline(decoder, &left, &width);
    JSAMPARRAY row = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE, width * BGR + 1, 1);
    /* To an aligned row, its vector code writes past the cache, and the copy below would wait for the memory. */
    row[0]++;
    jpeg_skip_scanlines(decoder, area->y);

    size_t length = (size_t)area->width * BGR;
    for (JDIMENSION y = 0; y < area->height; y++) {
        if (jpeg_read_scanlines(decoder, row, 1) != 1) {
            return false;
        }
        memcpy(out + y * length, row[0] + (area->x - left) * BGR, length);
    }
    return true;
}

/* Fills `out` with the area's BGR pixels, and reads no further into the file than the area's last row. */
bool rlrc_decode_jpeg_area(const unsigned char *file, size_t length, unsigned reduction, const struct area *area,
                           unsigned char *out) {
    struct jpeg_decompress_struct decoder = {0};
    struct failure failure;
    volatile bool decoded = false;
    decoder.err = jpeg_std_error(&failure.manager);
    failure.manager.error_exit = fail;
    failure.manager.emit_message = judge_warning;
    if (setjmp(failure.resume) == 0) {
        jpeg_create_decompress(&decoder);
        jpeg_mem_src(&decoder, file, length);
        decoded = read_area(&decoder, reduction, area, out);
    }
    jpeg_destroy_decompress(&decoder);
    return decoded;
}

/* Hands the file to `append` a piece at a time. */
struct output {
    struct jpeg_destination_mgr manager;
    void (*append)(void *file, const unsigned char *piece, size_t length);
    void *file;
    unsigned char piece[4096];
};

static void start_piece(j_compress_ptr encoder) {
    struct output *output = (struct output *)encoder->dest;
    output->manager.next_output_byte = output->piece;
    output->manager.free_in_buffer = sizeof output->piece;
}

static boolean append_full_piece(j_compress_ptr encoder) {
    struct output *output = (struct output *)encoder->dest;
    output->append(output->file, output->piece, sizeof output->piece);
    start_piece(encoder);
    return TRUE;
}

static void append_last_piece(j_compress_ptr encoder) {
    struct output *output = (struct output *)encoder->dest;
    output->append(output->file, output->piece, sizeof output->piece - output->manager.free_in_buffer);
}

static void write_rows(j_compress_ptr encoder, const unsigned char *bgr, unsigned width, unsigned height, int quality) {
    encoder->image_width = width;
    encoder->image_height = height;
    encoder->input_components = BGR;
    encoder->in_color_space = JCS_EXT_BGR;
    jpeg_set_defaults(encoder);
    jpeg_set_quality(encoder, quality, TRUE);
    jpeg_start_compress(encoder, TRUE);
    for (size_t y = 0; y < height; y++) {
        JSAMPROW row = (JSAMPROW)bgr + y * width * BGR;
        jpeg_write_scanlines(encoder, &row, 1);
    }
    jpeg_finish_compress(encoder);
}

/* Encodes rows of BGR pixels that have no padding, and calls `append` with `file` and each piece of the result. */
bool rlrc_encode_jpeg(const unsigned char *bgr, unsigned width, unsigned height, int quality,
                      void (*append)(void *, const unsigned char *, size_t), void *file) {
    struct jpeg_compress_struct encoder = {0};
    struct output output = {.append = append, .file = file};
    struct failure failure;
    volatile bool encoded = false;
    output.manager.init_destination = start_piece;
    output.manager.empty_output_buffer = append_full_piece;
    output.manager.term_destination = append_last_piece;
    encoder.err = jpeg_std_error(&failure.manager);
    failure.manager.error_exit = fail;
    if (setjmp(failure.resume) == 0) {
        jpeg_create_compress(&encoder);
        encoder.dest = &output.manager;
        write_rows(&encoder, bgr, width, height, quality);
        encoded = true;
    }
    jpeg_destroy_compress(&encoder);
    return encoded;
}
