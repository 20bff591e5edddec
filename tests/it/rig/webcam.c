// A webcam for a machine that has none. Preloaded into a program, this answers as Video4Linux would for
// every name in /dev/v4l/by-id/. It offers one format at 320x240 or 1280x720, and shows one picture:
// the file that WEBCAM_PICTURE names, which is a JPEG if its name says so, and otherwise YUYV.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define FOLDER "/dev/v4l/by-id/"

enum { VIDEO_DEVICES = 81, BUFFERS = 32, POLLS_A_FRAME = 10 };

static int webcam = -1;
static unsigned polls, frames;

static int is_webcam(const char *path) { return strncmp(path, FOLDER, strlen(FOLDER)) == 0; }

static int refuse(int cause) {
    errno = cause;
    return -1;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    if (!is_webcam(path)) return REAL(statx)(folder, path, flags, mask, found);
    *found = (struct statx){.stx_mask = mask, .stx_mode = S_IFCHR, .stx_rdev_major = VIDEO_DEVICES};
    return 0;
}

// The descriptor is the picture's file, so mapping a buffer maps the picture.
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (!is_webcam(path)) return REAL(open64)(path, flags, mode);
    return webcam = REAL(open64)(getenv("WEBCAM_PICTURE"), flags);
}

int ioctl(int descriptor, unsigned long request, void *argument) {
    if (descriptor != webcam) return REAL(ioctl)(descriptor, request, argument);
    unsigned offered = strstr(getenv("WEBCAM_PICTURE"), ".jpg") ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_YUYV;
    struct v4l2_buffer *buffer = argument;
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct timespec now;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_S_FMT:
        format->pixelformat = offered;
        format->field = V4L2_FIELD_NONE;
        format->height = format->width >= 1280 ? 720 : 240;
        format->width = format->width >= 1280 ? 1280 : 320;
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = lseek(webcam, 0, SEEK_END);
        buffer->m.offset = 0;
        return 0;
    case VIDIOC_DQBUF:
        if (++polls % POLLS_A_FRAME) return refuse(EAGAIN);
        clock_gettime(CLOCK_MONOTONIC, &now);
        buffer->index = frames++ % BUFFERS;
        buffer->bytesused = lseek(webcam, 0, SEEK_END);
        buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
        return 0;
    case VIDIOC_G_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_QBUF:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return refuse(ENOTTY);
    }
}
