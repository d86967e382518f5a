// Shows 70 frames, ten in each of seven ways, and leaks a block in each. It is linked to `graphics.c`.
#include "check.h"

extern "C" {
extern int swaps;
void SDL_GL_SwapWindow(void *);
unsigned eglSwapBuffers(void *, void *);
void *eglGetProcAddress(const char *);
void *glXGetProcAddress(const char *);
}

namespace game {
__attribute__((noinline)) void spawn_particles() { memset(new char[70001], 1, 70001); }
}

template <class Result, class... Arguments> static Result call(void *function, Arguments... arguments) {
    CHECK(function);
    return ((Result(*)(Arguments...))function)(arguments...);
}

extern "C" int run() {
    void *library = dlopen("libgraphics.so", RTLD_NOW | RTLD_NOLOAD), *one = (void *)1, *two = (void *)2;
    void *of_device = call<void *>(dlsym(library, "vkGetInstanceProcAddr"), one, "vkGetDeviceProcAddr");
    CHECK(!eglGetProcAddress("eglSwapBuffersWithDamageEXT") && !dlsym(library, "SDL_Flip"));
    for (int turn = 0; turn < 10; turn++) {
        game::spawn_particles();
        SDL_GL_SwapWindow(one);
        CHECK(eglSwapBuffers(one, two) == 77);
        CHECK(call<unsigned>(dlsym(library, "eglSwapBuffers"), one, two) == 77);
        call<void>(dlsym(RTLD_DEFAULT, "SDL_GL_SwapWindow"), one);
        call<void>(glXGetProcAddress("glXSwapBuffers"), one, 2ul);
        CHECK(call<unsigned>(eglGetProcAddress("eglSwapBuffersWithDamageKHR"), one, two, nullptr, 9) == 9);
        CHECK(call<int>(call<void *>(of_device, one, "vkQueuePresentKHR"), one, two) == -4);
    }
    CHECK(swaps == 70);
    return puts("ok"), 0;
}

int main() { return run(); }
