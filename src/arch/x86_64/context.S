// See context.h.
        .text

.macro begin name
        .globl \name
        .hidden \name
        .type \name, @function
\name:  .cfi_startproc
.endm

.macro finish name
        .cfi_endproc
        .size \name, . - \name
.endm

.macro save register
        push \register
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset \register, 0
.endm

.macro load register
        pop \register
        .cfi_adjust_cfa_offset -8
        .cfi_restore \register
.endm

begin belay_call_with_context
        save %rbp
        save %rbx
        save %r12
        save %r13
        save %r14
        save %r15
        save %rax                       // aligns the stack
        mov %rsp, (%rdi)
        mov %rdx, %rdi
        call *%rsi
        xor %eax, %eax
.Lleave:
        load %rcx
        load %r15
        load %r14
        load %r13
        load %r12
        load %rbx
        load %rbp
        ret
finish belay_call_with_context

begin belay_resume_context
        mov (%rdi), %rsp
        mov $1, %eax
        jmp .Lleave
finish belay_resume_context

begin belay_call_on_stack
        .cfi_undefined %rip
        mov %rdi, %rsp
        and $-16, %rsp
        xor %ebp, %ebp
        mov %rdx, %rdi
        call *%rsi
        ud2
finish belay_call_on_stack

begin belay_clone
        mov %rdx, %rax
        mov %r8, %rdx                   // the kernel ignores the third and the sixth argument
        mov %rcx, %r9
        mov %rax, %r8
        mov $56, %eax                   // clone
        syscall
        test %rax, %rax
        jz 1f
        ret
1:      mov %rsp, %rdi
        mov %r9, %rsi
        jmp belay_call_on_stack
finish belay_clone

begin belay_rewindable_syscall
        save %rbx
        mov %rdi, %rbx
        mov %rdi, %rax
        mov %rsi, %r11
        mov 0(%r11), %rdi
        mov 8(%r11), %rsi
        mov 16(%r11), %rdx
        mov 24(%r11), %r10
        mov 32(%r11), %r8
        mov 40(%r11), %r9
        syscall
        .globl belay_rewindable_return
        .hidden belay_rewindable_return
belay_rewindable_return:
        load %rbx
        ret
finish belay_rewindable_syscall

        .section .note.GNU-stack, "", @progbits
