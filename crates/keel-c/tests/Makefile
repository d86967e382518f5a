# The C tests, linked to each library as pkg-config says.

OBJECTS := $(patsubst %.c,%.o,$(wildcard *.c))
CFLAGS += -pthread $(shell pkg-config --cflags keel)

all: c-shared c-static

c-shared: $(OBJECTS)
	$(CC) $(CFLAGS) $^ $(shell pkg-config --libs keel) -o $@

c-static: $(OBJECTS)
	$(CC) $(CFLAGS) $^ $(shell pkg-config --libs keel-static) -o $@
