// See guest_switch.h and syscall_patch.h.
#include <sys/syscall.h>

.macro function name
  .globl \name
  .hidden \name
  .type \name, @function
  .p2align 4
\name:
.endm

.macro save register
  push %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset \register, 0
.endm

.macro restore register
  pop %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore \register
.endm

  .text

function belay_call_escapable
  .cfi_startproc
  .irp register, rbx, rbp, r12, r13, r14, r15, rdx
  save \register
  .endr
  mov %rsp, (%rdx)
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
  .globl belay_body_returns
  .hidden belay_body_returns
belay_body_returns:
  mov $1, %eax
.Lleave:
  restore rdx
  movq $0, (%rdx)
  .irp register, r15, r14, r13, r12, rbp, rbx
  restore \register
  .endr
  ret
  .cfi_endproc

function belay_escape
  mov (%rdi), %rsp
  cld
  xor %eax, %eax
  jmp .Lleave

function belay_start_program
  mov %rdx, %r9
  mov $SYS_clone, %eax
  syscall
  test %rax, %rax
  jz 1f
  ret
1:
  xor %edx, %edx  // no function to register with atexit
  xor %ebp, %ebp
  jmp *%r9

function belay_guest_sigreturn
  movq $SYS_rt_sigreturn, %rax
  syscall

// Stands in for a syscall instruction, and like it changes only rax, rcx and r11.
function belay_syscall_entry
  cmp $512, %rax
  jae 1f
  lea belay_diverted_calls(%rip), %r11
  cmpb $0, (%r11, %rax)
  jne 2f
1:
  syscall
  ret
2:
  .irp register, rbp, r9, r8, r10, rdx, rsi, rdi, rax
  push %\register
  .endr
  mov %rsp, %rbp
  sub $2752, %rsp  // the x87, SSE, AVX and AVX-512 state in XSAVE's standard form
  and $-64, %rsp
  mov %rbp, %rdi
  cmpb $0, belay_has_xsave(%rip)
  je 3f
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
  movq $0, \offset(%rsp)
  .endr
  mov $0xe7, %eax
  xor %edx, %edx
  xsave (%rsp)
  call belay_on_guest_syscall
  mov %rax, %rcx
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor (%rsp)
  mov %rcx, %rax
  jmp 4f
3:
  fxsave (%rsp)
  call belay_on_guest_syscall
  fxrstor (%rsp)
4:
  lea 8(%rbp), %rsp
  .irp register, rdi, rsi, rdx, r10, r8, r9, rbp
  pop %\register
  .endr
  ret

  .section .note.GNU-stack, "", @progbits
