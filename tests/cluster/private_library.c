__attribute__((visibility("default"))) int private_status(void) { return 0; }
