int private_status(void);

int main(void) { return private_status(); }
