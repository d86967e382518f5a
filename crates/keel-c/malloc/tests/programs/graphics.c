/* Stands for SDL, GLX, EGL and Vulkan. Its SDL swaps through its GLX. */
#include "check.h"

int swaps;

void glXSwapBuffers(void *display, unsigned long window) { swaps += display == (void *)1 && window == 2; }
void SDL_GL_SwapWindow(void *window) { glXSwapBuffers(window, 2); }
unsigned eglSwapBuffers(void *display, void *surface) { return swaps += display != surface, 77; }
static int present(void *queue, const void *info) { return swaps += queue != info, -4; }
static unsigned with_damage(void *display, void *surface, int *areas, int count) {
    return swaps += display != surface && !areas, count;
}

void *eglGetProcAddress(const char *name) {
    return strcmp(name, "eglSwapBuffersWithDamageKHR") ? NULL : (void *)with_damage;
}
void *glXGetProcAddress(const char *name) { return strcmp(name, "glXSwapBuffers") ? NULL : (void *)glXSwapBuffers; }
static void *of_device(void *device, const char *name) {
    return device && !strcmp(name, "vkQueuePresentKHR") ? (void *)present : NULL;
}
void *vkGetInstanceProcAddr(void *instance, const char *name) {
    return instance && !strcmp(name, "vkGetDeviceProcAddr") ? (void *)of_device : NULL;
}
