static __thread int counts[1000];

int count(void) { return ++counts[999]; }
