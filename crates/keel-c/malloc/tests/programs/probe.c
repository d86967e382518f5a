/* Has no graphics library, and asks in every way whether it has. */
#include "check.h"

extern void glXSwapBuffers(void *, unsigned long) __attribute__((weak));

/* `RTLD_NEXT` must find what comes after this program, and not after Keel's library. */
int main(void) {
    CHECK(is_on_keel() && !glXSwapBuffers);
    void *libraries[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
    for (int at = 0; at < 3; at++) {
        CHECK(!dlsym(libraries[at], "SDL_GL_SwapWindow") && strstr(dlerror(), "SDL_GL_SwapWindow"));
        CHECK(!dlsym(libraries[at], "vkGetInstanceProcAddr") && dlerror());
        CHECK(dlsym(libraries[at], "malloc") == (void *)malloc && !dlerror());
    }
    puts("ok");
}
