// Calls OpenCV's image codecs without linking them. This is C++ because they throw exceptions.

#include <dlfcn.h>

#include <string>
#include <vector>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

namespace {

// The two functions, under the names that the C++ ABI gives them.
cv::Mat (*imdecode)(cv::InputArray, int);
const char IMDECODE[] = "_ZN2cv8imdecodeERKNS_11_InputArrayEi";
bool (*imencode)(const cv::String &, cv::InputArray, std::vector<uchar> &, const std::vector<int> &);
const char IMENCODE[] = "_ZN2cv8imencodeERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKNS_11_InputArrayE"
                        "RSt6vectorIhSaIhEERKSB_IiSaIiEE";

// The codecs lie beside the core library that is loaded, and have its version.
std::string library_path() {
    Dl_info core;
    std::string path = dladdr(reinterpret_cast<void *>(&cv::getVersionMajor), &core) ? core.dli_fname : "";
    const std::string module = "opencv_core";
    size_t place = path.rfind(module);
    return place == std::string::npos ? "libopencv_imgcodecs.so"
                                      : path.replace(place, module.size(), "opencv_imgcodecs");
}

template <typename Function> bool find(void *library, const char *name, Function &function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
}

} // namespace

// Loads the library. Returns null, or else the loader's message, which lasts until this thread calls the loader again.
extern "C" const char *rlrc_load_imgcodecs() {
    void *library = dlopen(library_path().c_str(), RTLD_LAZY);
    return library && find(library, IMDECODE, imdecode) && find(library, IMENCODE, imencode) ? nullptr : dlerror();
}

// Sets `image` to the file's pixels as BGR, or leaves it empty.
extern "C" void rlrc_decode_image(const uchar *file, int length, cv::Mat *image) {
    try {
        *image = imdecode(cv::_InputArray(file, length), cv::IMREAD_COLOR | cv::IMREAD_IGNORE_ORIENTATION);
    } catch (...) {
        image->release();
    }
}

extern "C" bool rlrc_encode_png(const cv::Mat *image, std::vector<uchar> *file) {
    try {
        return imencode(".png", *image, *file, {});
    } catch (...) {
        return false;
    }
}
