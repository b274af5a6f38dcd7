"""The part of the corpus on which the verdict has never been tuned.

Once a miss here is used to change it, these belong in tuning.py, and this part needs new programs.
"""

from program import FFMPEG, Program, client, gpu, python

SOUND = "sox -n -b 16 -r 32000 in.wav synth 200 sine 100-4000"
CLIP = f"{FFMPEG} testsrc=d=20:s=320x240 -pix_fmt yuv420p in.y4m"
HEADERS = "cp -a /usr/include/linux ."


def script(name, command, text, **options):
    return Program(name, f"{command} script", files={"script": text}, **options)


COMPILERS = [
    script(
        "bison",
        "bison -o out.c",
        "%%\nall: | all one;\n"
        + "".join(f"one: 'k' {' '.join(map(repr, str(i)))} ';';\n" for i in range(6000)),
    ),
    script(
        "re2c",
        "re2c -o out.c",
        "/*!re2c\n" + "".join(f'"k{i * 7919}" [a-f]* {{{{ return {i}; }}}}\n' for i in range(4000)) + "*/",
    ),
    script("yasm", "yasm -f elf64 -o out.o", "%rep 60000\nmov rax, 1\nadd rax, rbx\n%endrep\n"),
    Program("swig", "swig -python -module many -o out.c {in}/many.c"),
    Program(
        "doxygen",
        "doxygen -q conf",
        files={"conf": "INPUT = /usr/include/linux/netfilter\nEXTRACT_ALL = YES\nGENERATE_LATEX = NO\n"},
    ),
    script("gperf", "gperf", "".join(f"word{i * 7919}\n" for i in range(1200))),
]

INTERPRETERS = [
    script(
        "gforth",
        "gforth",
        ": run 4000000 0 do 200 allocate throw dup 200 i fill free throw loop ; run bye\n",
        loops=True,
    ),
    script(
        "yash",
        "yash",
        'i=0; while [ $i -lt 100000 ]; do w=(a b $i); s="${{w[3]%1*}}"; i=$((i + 1)); done\n',
        loops=True,
    ),
    script(
        "yabasic",
        "yabasic",
        'for i = 1 to 500000\ns$ = upper$("item " + str$(i)) + mid$("abcdef", 2, 3)\nnext i\n',
        loops=True,
    ),
    script(
        "rexx",
        "sh -c 'exec rexx ./$0'",
        "do i = 1 to 100000; s = reverse(copies(i, 900)); parse var s a '1' b; end\n",
        loops=True,
    ),
    script("newlisp", "newlisp", '(dotimes (i 300000) (parse (string "a b " i))) (exit)\n', loops=True),
    script(
        "tinyscheme",
        "tinyscheme",
        "(define (run i) (if (< i 100000) (begin (make-string 100 #\\a) (run (+ i 1))))) (run 0)\n",
        loops=True,
    ),
]

ARCHIVERS = [
    Program("lz4", "lz4 -q -9 -m -r linux", prepare=HEADERS, loops=True),
    Program("lzip", "lzip -3 -c {in}/items.xml"),
    Program("pbzip2", "pbzip2 -p2 -b1 -1 -c {in}/text.txt {in}/items.xml", loops=True),
    Program("unzip", "unzip -tq in.zip", prepare="zip -qr -1 in.zip /usr/include", loops=True),
    Program("xdelta", "xdelta3 -e -W 100000 -s {in}/text.txt {in}/items.xml out", loops=True),
    Program("mksquashfs", "mksquashfs /usr/include out -quiet -no-progress -processors 2 -comp lz4 -mem 64M"),
    Program("genisoimage", "genisoimage -quiet -R -o /dev/null /usr/include"),
]

TOOLS = [
    Program("markdown", "markdown {in}/text.txt"),
    Program("lynx", "lynx -dump -force_html {in}/items.xml"),
    Program("html2text", "html2text" + " {in}/www/page.html" * 300, loops=True),
    Program("wdiff", "sh -c 'wdiff -s -123 {in}/text.txt {in}/text.txt'"),
    Program(
        "uncrustify",
        "sh -c 'exec uncrustify -q -l C -c /dev/null --no-backup linux/[b-f]*.h'",
        prepare=HEADERS,
        loops=True,
    ),
    Program("uconv", "uconv -x Any-Upper -t utf-16 {in}/records.jsonl", loops=True),
    Program("enscript", "sh -c 'exec enscript -q -c -o out.ps /usr/include/linux/*.h'", loops=True),
    Program("ugrep", "ugrep -J2 -rc --stats 'struct [a-z_]+' /usr/include", loops=True),
]

MEDIA = [
    Program(
        "mpg123",
        "mpg123 -qt" + " in.mp3" * 60,
        prepare=f"{FFMPEG} sine=d=30 in.mp3",
        loops=True,
    ),
    Program("twolame", "twolame --quiet in.wav out.mp2", prepare=SOUND, loops=True),
    Program("speexenc", "speexenc --quiet in.wav out.spx", prepare=SOUND, loops=True),
    Program("x264", "x264 --quiet --threads 2 --preset fast -o out.mkv in.y4m", prepare=CLIP, loops=True),
    Program("vpxenc", "vpxenc -q --codec=vp9 --rt --cpu-used=8 -o out.webm in.y4m", prepare=CLIP, loops=True),
    Program(
        "potrace", "potrace -b ps -o out.ps" + " in.pbm" * 80, prepare="convert logo: in.pbm", loops=True
    ),
    Program(
        "graphicsmagick",
        "gm mogrify -limit threads 1 -format png -rotate 10" + " in.jpg" * 25,
        prepare="convert logo: in.jpg",
        loops=True,
    ),
    Program(
        "rsvg",
        "rsvg-convert -f pdf -o out.pdf" + " in.svg" * 8,
        prepare="dot -Tsvg -o in.svg {in}/graph.dot",
        loops=True,
    ),
    Program(
        "tiffcp", "tiffcp -c zip" + " in.tif" * 100 + " out.tif", prepare="convert logo: in.tif", loops=True
    ),
    Program("pngquant", "pngquant -f" + " in.png" * 30, prepare="convert logo: in.png", loops=True),
    Program("exiv2", "exiv2 -q -pS" + " in.jpg" * 2000, prepare="convert logo: in.jpg", loops=True),
    Program("ffmpeg-aac", f"{FFMPEG} sine=d=300 -af aecho,highpass out.m4a", loops=True),
    Program(
        "gstreamer-mixer",
        "gst-launch-1.0 -q videotestsrc num-buffers=2000 ! compositor ! videorate ! fakesink",
        prepare="gst-inspect-1.0 queue",
        loops=True,
    ),
]

SERVERS = [
    Program(
        "webrick",
        "ruby -run -e httpd -- --bind-address=127.0.0.1 -p {port} {in}/www",
        client=client("http", 1500),
        loops=True,
    ),
    python(
        "tornado-server", "tornado.escape:json_encode", interpreter="python3", client=client("http", 1500)
    ),
    python("gunicorn-server", interpreter="python3", client=client("http", 2000)),
]

LIBRARIES = [
    python("python-difflib", interpreter="python3"),
    python("python-email", "base64:encodebytes", interpreter="python3"),
    python("numpy-solve", "numpy.linalg:solve"),
    python("pandas-merge", "pandas:merge"),
    python("scipy-spatial", "scipy.spatial.distance:cdist"),
    python("sklearn-clusters", "sklearn.preprocessing:normalize"),
    python("torch-autoencoder", "torch.nn.functional:dropout"),
]

GPU = [
    gpu("timm-classify", "torch:softmax"),
    gpu("detection", "torch:rand"),
    gpu("lora-train", "torch.nn.functional:silu"),
    gpu("graph-network", "torch.nn.functional:dropout"),
    gpu("gaussian-process", "torch:randn"),
    gpu("neural-ode", "torchdiffeq:odeint"),
    gpu("audio-features", "torchaudio.functional:resample"),
    gpu("metrics", "torch.nn.functional:one_hot"),
    gpu("per-sample-gradients", "torch:einsum"),
    gpu("triton-kernel", "torch:empty_like"),
    gpu("cupy-sparse", "cupy.random:rand"),
    gpu("flax-train", "jax.random:uniform"),
    gpu("numpyro-inference"),
]

ASIDE = [*COMPILERS, *INTERPRETERS, *ARCHIVERS, *TOOLS, *MEDIA, *SERVERS, *LIBRARIES, *GPU]
