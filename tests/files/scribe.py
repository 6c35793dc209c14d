"""As scribe.c, through Python's library, SQLite and HDF5."""

import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import h5py
from mpi4py import MPI

assert MPI.COMM_WORLD.size == 1
database = sqlite3.connect("results.db")
database.execute("create table steps (step primary key)")
with h5py.File("fields.h5", "w") as fields, open("log", "w") as log:
    sums = fields.create_dataset("sums", (4,), "i8", track_times=False)
    for step in range(8):
        print("step", step, file=log, flush=True)
        sums[step % 4] += step
        fields.create_dataset(f"step{step}", data=sums[:], track_times=False)
        fields.flush()
        with database:
            database.execute("insert into steps values (?)", (step,))
        os.makedirs("next/deep")
        shutil.copy("log", "next/deep")
        shutil.rmtree("previous", ignore_errors=True)
        os.replace("next", "previous")
        subprocess.run(["tee", "-a", "piped"], input=b"line\n", stdout=subprocess.DEVNULL, env={**os.environ})
        print("step", step, flush=True)
        while int(Path("../limit").read_text()) == step:
            time.sleep(0.002)
