/* Decodes HEIC with libheif. This is C so that the library's own header gives its types and constants. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <libheif/heif.h>

enum { RGB = 3 };

/* libheif counts its users in a variable that has no lock, so it is started once, before any thread is. */
__attribute__((constructor)) static void start(void) {
    heif_init(NULL);
}

static bool copy_pixels(struct heif_image_handle *handle, const uint32_t sides[2], unsigned char *bgr) {
    struct heif_decoding_options *options = heif_decoding_options_alloc();
    struct heif_image *image = NULL;
    options->convert_hdr_to_8bit = true;
    struct heif_error error = heif_decode_image(handle, &image, heif_colorspace_RGB, heif_chroma_interleaved_RGB, options);
    heif_decoding_options_free(options);

    int stride = 0;
    const uint8_t *rgb = error.code ? NULL : heif_image_get_plane_readonly(image, heif_channel_interleaved, &stride);
    bool as_declared = rgb && heif_image_get_width(image, heif_channel_interleaved) == (int)sides[0] &&
                       heif_image_get_height(image, heif_channel_interleaved) == (int)sides[1];
    for (size_t y = 0; as_declared && y < sides[1]; y++) {
        const uint8_t *pixel = rgb + y * stride;
        for (size_t x = 0; x < sides[0]; x++, pixel += RGB, bgr += RGB) {
            bgr[0] = pixel[2], bgr[1] = pixel[1], bgr[2] = pixel[0];
        }
    }
    heif_image_release(image);
    return as_declared;
}

/* Without `bgr`, sets `sides` to the upright size of the main image. With it, decodes an image of that size. */
bool rlrc_read_heic(const unsigned char *file, size_t length, uint32_t sides[2], unsigned char *bgr) {
    struct heif_context *context = heif_context_alloc();
    struct heif_image_handle *handle = NULL;
    /* The caller is one of a pool's threads, which already share the processors out. */
    heif_context_set_max_decoding_threads(context, 0);
    bool read = !heif_context_read_from_memory_without_copy(context, file, length, NULL).code &&
                !heif_context_get_primary_image_handle(context, &handle).code;
    if (read && bgr) {
        read = copy_pixels(handle, sides, bgr);
    } else if (read) {
        sides[0] = heif_image_handle_get_width(handle);
        sides[1] = heif_image_handle_get_height(handle);
    }
    heif_image_handle_release(handle);
    heif_context_free(context);
    return read;
}
