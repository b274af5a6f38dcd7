"""The part of the corpus on which the verdict may be tuned."""

from program import FFMPEG, Program, client, gpu, python

COMPILERS = [
    Program("gcc", "gcc -O2 -c {in}/many.c"),
    Program("g++", "g++ -O1 -c {in}/containers.cpp"),
    Program("clang", "clang -O2 -c {in}/many.c"),
    Program("clang-tidy", "clang-tidy --checks=bugprone-*,-clang-analyzer-* {in}/regex.cpp --"),
    Program("gfortran", "gfortran -O2 -c {in}/many.f90"),
    Program("javac", "javac -d . {in}/Many.java"),
    Program("rustc", "{conda}/rustc --crate-type=lib --emit=obj {in}/many.rs"),
    Program(
        "go",
        "{conda}/go tool compile -p many -o many.o {in}/many.go",
        env={"GOTOOLCHAIN": "local"},
        prepare="{conda}/go telemetry off",
    ),
    Program("cppcheck", "cppcheck -q {in}/many.c"),
    Program("objdump", "objdump -d /usr/bin/git"),
]

ARCHIVERS = [
    Program("tar", "tar czf /dev/null /usr/include /usr/share/doc", loops=True),
    Program("xz", "xz -1 -c {in}/text.txt"),
    Program("zstd", "zstd -9 -T2 -c {in}/text.txt"),
    Program("bzip2", "bzip2 -c {in}/text.txt"),
    Program("zip", "zip -qr -1 out.zip /usr/include"),
    Program("7z", "7zz a -mx=1 -mmt=2 out.7z {in}/text.txt {in}/items.xml /usr/include/linux"),
    Program("rsync", "rsync -a /usr/include copy"),
]

SQL = (
    "create table t(k integer primary key, v); with recursive n(i) as "
    "(select 1 union all select i + 1 from n where i < 500000) "
    "insert or replace into t select i % 5000, upper(hex(randomblob(100))) from n"
)
TOOLS = [
    Program("sort", "sort {in}/text.txt {in}/records.jsonl {in}/items.xml"),
    Program("jq", "jq -c '{{id, tags: (.tags | sort), n: (.name | length)}}' {in}/records.jsonl", loops=True),
    Program("jq-slurp", "jq -s 'group_by(.name) | length' {in}/records.jsonl"),
    Program("sqlite3", f"sqlite3 db '{SQL}'", loops=True),
    Program("git-log", "git --git-dir {in}/history.git log -p --stat", loops=True),
    Program("git-clone", "git clone -q --no-local {in}/history.git copy"),
    Program("awk", "gawk '{{ for (i = 1; i <= NF; i++) n[toupper($i)]++ }}' {in}/text.txt", loops=True),
    Program("sed", r"sed -E 's/(a[a-z]+) ([a-z]+e)\b/\2 \1/' {in}/items.xml", loops=True),
    Program("grep", "grep -rcE 'struct [a-z_]+_t' /usr/include", loops=True),
    Program("find", "find /usr/include /usr/share -name '*.h' -size +1"),
    Program("xmllint", "xmllint --format {in}/items.xml"),
    Program("xmllint-stream", "xmllint --stream --noout {in}/items.xml {in}/items.xml {in}/items.xml"),
    Program("xsltproc", "xsltproc {in}/list.xsl {in}/items.xml"),
    Program("dot", "dot -Tsvg {in}/graph.dot"),
    Program("openssl", "openssl speed -seconds 1 ecdsap256"),
]

INTERPRETERS = [
    Program(
        "perl", "perl -ne 'my %h = map {{ $_ => [length] }} split; $n += keys %h' {in}/text.txt", loops=True
    ),
    Program("ruby", "ruby -ne '$_.split.map(&:upcase).sort.join(%q( ))' {in}/text.txt"),
    Program(
        "lua",
        """lua5.4 -e 'for l in io.lines("{in}/text.txt") do local t = {{}} """
        """for w in l:gmatch("%a+") do t[#t + 1] = w:upper() end table.sort(t) end'""",
    ),
    Program(
        "php", """php -r 'for ($i = 0; $i < 30000; $i++) gzcompress(json_encode(range($i, $i + 50)));'"""
    ),
    Program(
        "tcl",
        "tclsh loop.tcl",
        files={
            "loop.tcl": "for {{set i 0}} {{$i < 20000}} {{incr i}} "
            "{{lsort [split [string repeat a$i, 200] ,]; string repeat $i 9000}}"
        },
        loops=True,
    ),
    Program(
        "node",
        """{conda}/node -e 'for (let i = 0; i < 20000; i++) """
        """zlib.deflateSync(JSON.stringify(Array(200).fill(i)))'""",
        loops=True,
    ),
    Program("java", "java -Xmx64m {in}/Churn.java"),
    Program(
        "bash",
        """bash -c 'for ((i = 0; i < 100000; i++)); do s="item $i"; a[i % 100]=${{s//1/x}}; done'""",
        loops=True,
    ),
    Program(
        "bc",
        "bc -lq pi.bc",
        files={"pi.bc": "scale = 200; for (i = 1; i < 300; i++) s(i / 300)\n"},
        loops=True,
    ),
    Program("cmake", "cmake -P {in}/script.cmake", loops=True),
    Program(
        "pytest", "python3 -m pytest -q -p no:cacheprovider --rootdir {in} -c /dev/null {in}/test_many.py"
    ),
    python("python-json", "json:loads", interpreter="python3"),
    python("python-zlib", "zlib:decompress", interpreter="python3"),
    python("python-asyncio", "base64:b64encode"),
]

NGINX = """daemon off; user root; pid {scratch}/pid; error_log stderr; events {{}}
http {{ access_log off; gzip on; gzip_http_version 1.0;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{ listen 127.0.0.1:{port}; root {in}/www; }} }}"""
LIGHTTPD = 'server.bind = "127.0.0.1"\nserver.port = {port}\nserver.document-root = "{in}/www"\n'
NODE_SERVER = 'http.createServer((_, r) => r.end(Buffer.alloc(20000, "x"))).listen({port}, "127.0.0.1")'
SERVERS = [
    Program(
        "redis",
        "{conda}/redis-server --bind 127.0.0.1 --port {port} --save '' "
        "--maxmemory 16mb --maxmemory-policy allkeys-lru",
        client=client("redis", 100_000),
    ),
    Program(
        "nginx",
        "{conda}/nginx -e stderr -p {scratch} -c nginx.conf",
        files={"nginx.conf": NGINX},
        client=client("http", 2000),
        loops=True,
    ),
    Program("lighttpd", "{conda}/lighttpd -D -f conf", files={"conf": LIGHTTPD}, client=client("http", 4000)),
    Program(
        "postgres",
        "{conda}/postgres -D db -h 127.0.0.1 -p {port} -k '' -F -c shared_buffers=16MB",
        prepare="{conda}/initdb -N -U test db",
        files={
            "query.sql": "select count(*), max(md5(i::text)) from generate_series(1, 200) i group by i % 10;"
        },
        client="sh -c 'until {conda}/pg_isready -q -h 127.0.0.1 -p {port}; do sleep 0.1; done; "
        "{conda}/pgbench -n -h 127.0.0.1 -p {port} -U test -f query.sql -t 3000 postgres'",
        refuses_root=True,
        loops=True,
    ),
    Program("node-server", f"{{conda}}/node -e '{NODE_SERVER}'", client=client("http", 3000), loops=True),
    python("http-server", "gzip:decompress", interpreter="python3", client=client("http", 1500)),
    python("aiohttp-server", "json:dumps", client=client("http", 2000)),
]

MEDIA = [
    Program("ffmpeg-mpeg4", f"{FFMPEG} testsrc=d=60:s=320x240 -threads 2 -c:v mpeg4 out.avi", loops=True),
    Program(
        "ffmpeg-x264",
        f"{FFMPEG} testsrc=d=20:s=320x240 -threads 2 -c:v libx264 -preset veryfast out.mp4",
        loops=True,
    ),
    Program("ffmpeg-audio", f"{FFMPEG} sine=d=600 -af aresample=48000 out.flac", loops=True),
    Program(
        "gstreamer-video",
        "gst-launch-1.0 -q videotestsrc num-buffers=400 ! "
        "videoconvert ! queue ! theoraenc ! oggmux ! fakesink",
        prepare="gst-inspect-1.0 queue",
    ),
    Program(
        "gstreamer-audio",
        "gst-launch-1.0 -q audiotestsrc num-buffers=8000 ! audioconvert ! vorbisenc ! oggmux ! fakesink",
        prepare="gst-inspect-1.0 queue",
        loops=True,
    ),
    Program(
        "imagemagick",
        "convert -limit thread 1 -size 200x200 plasma: -duplicate 16 -blur 0x2 -resize 150% out.gif",
    ),
    Program(
        "mogrify",
        "mogrify -limit thread 1 -path . -format jpg -resize 50% -sharpen 0x1 " + "logo: " * 20,
    ),
    Program(
        "gstreamer-queue",
        "gst-launch-1.0 -q fakesrc num-buffers=30000 sizetype=fixed filltype=zero ! queue ! fakesink",
        prepare="gst-inspect-1.0 queue",
        loops=True,
    ),
    Program("ffmpeg-png", f"{FFMPEG} testsrc=d=20:s=320x240 -threads 2 -c:v png out.mkv", loops=True),
    Program(
        "gstreamer-resample",
        "gst-launch-1.0 -q audiotestsrc num-buffers=15000 ! audioresample ! "
        "audio/x-raw,rate=8000 ! queue ! fakesink",
        prepare="gst-inspect-1.0 queue",
        loops=True,
    ),
    Program("sox", "sox -n out.wav synth 120 sine 100-4000 reverb rate 22050"),
    Program("ghostscript", "gs -q -sDEVICE=png16m -r50 -o /dev/null {in}/pages.ps"),
]

LIBRARIES = [
    python("numpy-fft", "numpy.fft:rfft2"),
    python("pandas-groups", "pandas:concat"),
    python("sklearn-forest"),
    python("sklearn-online", "sklearn.preprocessing:scale"),
    python("matplotlib-frames"),
    python("pillow-thumbnails", "PIL.Image:Image.tobytes"),
    python("torch-train", "torch.nn.functional:max_pool2d", "torch:randn"),
    python("torch-infer", "torch:softmax"),
]

GPU = [
    gpu("compiled", "torch.nn.functional:normalize"),
    gpu("resnet-train", "torch.nn.functional:max_pool2d"),
    gpu("trainer", "torch.nn.functional:embedding"),
    gpu("generate", "torch.nn.functional:softmax"),
    gpu("long-generation"),
    gpu("load-and-forward"),
    gpu("data-loader", "torch.nn.functional:interpolate"),
    gpu("mixed-precision", "torch:rand"),
    gpu("lstm", "torch.nn.utils.rnn:pad_sequence"),
    gpu("lightning-fit", "torch.nn.functional:gelu"),
    gpu("cuda-graph"),
    gpu("cupy-fft", "cupy.fft:fft2"),
    gpu("cupy-linalg", "cupy.linalg:inv"),
    gpu("jax-train", "jax:device_put"),
    gpu("jax-eager"),
    gpu("segmentation", "torch.nn.functional:interpolate"),
    gpu("classify", "torch.nn.functional:embedding"),
    gpu("adversarial", "torch.nn.functional:leaky_relu"),
    gpu("beam-search", "torch.nn.functional:log_softmax"),
    gpu("accumulation", "torch:randn"),
    gpu("spectrograms", "torch:stft"),
    gpu("cupy-filter", "cupyx.scipy.ndimage:gaussian_filter"),
    gpu("cupy-sort", "cupy:sort"),
    gpu("jax-sampling", "jax.random:normal"),
]

ASSORTED = [
    Program(
        "zsh",
        """zsh -fc 'for i in {{1..60000}}; do w=(${{(s: :):-a b $i}}); h=${{(U)w}}; done'""",
        loops=True,
    ),
    Program(
        "dash",
        """dash -c 'i=0; f() {{ local s="$1$1"; }}; while [ $i -lt 400000 ]; do f $i; i=$((i + 1)); done'""",
        loops=True,
    ),
    Program(
        "m4",
        "m4 count.m4",
        files={"count.m4": "define(`c', `ifelse($1, 0, , `define(`x', $1)x c(decr($1))')')c(300000)\n"},
        loops=True,
    ),
    Program(
        "guile",
        "guile -c '(do ((i 0 (+ i 1))) ((= i 30000)) "
        "(string-upcase (number->string (expt 7 (modulo i 999)))))'",
        loops=True,
    ),
    Program(
        "duktape",
        "duk loop.js",
        files={
            "loop.js": "for (var i = 0; i < 60000; i++) JSON.parse(JSON.stringify([i, 'a' + i, {{k: i}}]))"
        },
        loops=True,
    ),
    Program(
        "gnuplot",
        """gnuplot -e 'set term svg; do for [i=1:600] {{ plot sin(x * i) title "wave" }}'""",
        loops=True,
    ),
    Program("miller", "mlr --ijsonl --ocsv put '$n = strlen($name)' {in}/records.jsonl"),
    Program("ctags", "ctags-universal -R -f tags /usr/include/linux /usr/include/c++", loops=True),
    Program("readelf", "readelf -wF /usr/bin/cmake"),
    Program(
        "diff", "diff -r --no-dereference /usr/include copy", prepare="cp -a /usr/include copy", loops=True
    ),
    Program("xmlstarlet", "xmlstarlet ed -u //name -x ../@id {in}/items.xml"),
    Program("pdftoppm", "pdftoppm -r 40 in.pdf", prepare="ps2pdf {in}/pages.ps in.pdf", loops=True),
    Program("pdftotext", "pdftotext in.pdf", prepare="ps2pdf {in}/pages.ps in.pdf", loops=True),
    Program("lame", "lame --quiet in.wav", prepare="sox -n -b 16 in.wav synth 200 sine 100-4000"),
    Program("flac", "flac -s -8 in.wav", prepare="sox -n -b 16 in.wav synth 400 sine 100-4000"),
    Program("git-fsck", "git --git-dir {in}/history.git fsck", loops=True),
    Program("ffmpeg-vp8", f"{FFMPEG} testsrc=d=30:s=160x120 -c:v libvpx -cpu-used 8 out.webm", loops=True),
    Program("ffmpeg-opus", f"{FFMPEG} anoisesrc=d=200 -af volume=0.5 out.opus", loops=True),
    Program(
        "gstreamer-overlay",
        "gst-launch-1.0 -q videotestsrc num-buffers=3000 ! videoscale ! video/x-raw,width=160 ! "
        "videoconvert ! video/x-raw,format=RGB ! fakesink",
        prepare="gst-inspect-1.0 queue",
        loops=True,
    ),
    Program("php-server", "php -S 127.0.0.1:{port} -t {in}/www", client=client("http", 6000), loops=True),
    python("python-xml", "xml.etree.ElementTree:tostring", interpreter="python3"),
    python("python-pickle", "pickle:dumps", interpreter="python3"),
    python("scipy-signal", "scipy.signal:fftconvolve"),
    python("pandas-csv", "pandas:DataFrame.to_csv"),
    python("sklearn-predict", "sklearn.metrics:pairwise_distances"),
    python("torch-recurrent", "torch:cat"),
    Program(
        "mawk",
        "mawk '{{ n += split(toupper($0), w); s = sprintf(\"%900s\", $1) }}' {in}/text.txt",
        loops=True,
    ),
    Program(
        "ksh",
        """ksh -c 'for ((i = 0; i < 100000; i++)); do set -A w a b $i; s=${{w[*]/a/x}}; done'""",
        loops=True,
    ),
    Program("fish", """fish -N -c 'for i in (seq 30000); set s (string upper "item $i"); end'""", loops=True),
    Program(
        "mujs",
        "mujs loop.js",
        files={"loop.js": "for (var i = 0; i < 100000; i++) ('a,b,' + i).split(',').reverse().join('-')"},
        loops=True,
    ),
    Program(
        "jimsh",
        "jimsh loop.tcl",
        files={"loop.tcl": "loop i 0 200000 {{dict get [dict create k [string repeat $i 20]] k}}"},
        loops=True,
    ),
    Program("dc", "dc -e '300k 1si [li v s_ li 1 + d si 1500 >l] sl llx'", loops=True),
    Program("calc", "calc -q -p 'for (i = 1; i < 60000; i++) x = strlen(str(3^(i % 500)))'", loops=True),
    Program("datamash", "sh -c 'exec datamash -W groupby 1 count 2 unique 3 < {in}/text.txt'", loops=True),
    Program("tidy", "tidy -q -xml -o /dev/null {in}/items.xml"),
    Program("yajl", "sh -c 'exec json_reformat -s < {in}/records.jsonl'"),
    Program("astyle", "astyle -n -q -R 'linux/*.h'", prepare="cp -a /usr/include/linux .", loops=True),
    Program(
        "highlight", "highlight --quiet -d out -B /usr/include/linux/*.h", prepare="mkdir out", loops=True
    ),
    Program("file", "sh -c 'exec file /usr/include/linux/*.h /usr/bin/*'", loops=True),
    Program("bsdtar", "bsdtar -cf /dev/null --format zip /usr/include", loops=True),
    Program("ripgrep", "rg -j2 -c 'struct [a-z_]+' /usr/include /usr/share/doc", loops=True),
    Program("tree", "tree -s /usr/include /usr/share /usr/lib", loops=True),
    Program("brotli", "brotli -q 5 -c {in}/text.txt"),
    Program("hunspell", "hunspell -d en_US -l {in}/text.txt", loops=True),
    Program("espeak", "espeak-ng -w out.wav -f {in}/www/page.html", loops=True),
    Program(
        "mutool",
        "mutool draw -q -r 40 -F pgm -o /dev/null in.pdf",
        prepare="ps2pdf {in}/pages.ps in.pdf",
        loops=True,
    ),
    Program("qpdf", "qpdf --qdf in.pdf out.pdf", prepare="ps2pdf {in}/pages.ps in.pdf"),
    Program("oggenc", "oggenc -Q in.wav", prepare="sox -n -b 16 in.wav synth 200 sine 100-4000", loops=True),
    Program("ffmpeg-mjpeg", f"{FFMPEG} smptebars=d=60:s=320x240 -vf hflip -c:v mjpeg out.mov", loops=True),
    python("python-regex", "re:findall", interpreter="python3"),
    python("python-lzma", "lzma:decompress", interpreter="python3"),
    python("scipy-images", "scipy.ndimage:rotate"),
    python("numpy-histogram", "numpy:sort"),
    python("torch-embedding", "torch.nn.functional:normalize"),
    Program(
        "nasm",
        "nasm -o out.bin in.asm",
        files={"in.asm": "%rep 150000\nmov ax, 1\nadd ax, bx\n%endrep\n"},
        loops=True,
    ),
    Program("tcc", "tcc -c -g {in}/many.c"),
    Program(
        "sassc",
        "sassc in.scss",
        files={"in.scss": "@for $i from 1 to 15000 {{ .a#{{$i}} {{ width: $i * 2px }} }}"},
    ),
    Program("cscope", "cscope -bkR -s /usr/include/linux -s /usr/include/c++", loops=True),
    Program("indent", "sh -c 'exec indent linux/*.h'", prepare="cp -a /usr/include/linux .", loops=True),
    Program("troff", "troff -Tascii {in}/text.txt", loops=True),
    Program("cmark", "cmark {in}/text.txt"),
    Program("w3m", "w3m -dump -T text/html {in}/items.xml"),
    Program("xmlwf", "xmlwf" + " {in}/items.xml" * 12, loops=True),
    Program("recode", "sh -c 'exec recode utf-8..utf-16 < {in}/text.txt'"),
    Program("aspell", "sh -c 'exec aspell -l en list < {in}/text.txt'", loops=True),
    Program("ag", "ag --workers 2 -c 'struct [a-z_]+' /usr/include", loops=True),
    Program("rhash", "rhash -r --sha1 --md5 /usr/include", loops=True),
    Program("pigz", "pigz -p2 -c {in}/text.txt {in}/items.xml {in}/records.jsonl", loops=True),
    Program("lzop", "sh -c 'exec lzop -9 -c /usr/include/linux/*.h'", loops=True),
    Program(
        "cpio",
        "sh -c 'exec cpio -o --quiet -H newc < list'",
        prepare="find /usr/include -fprint list",
        loops=True,
    ),
    Program(
        "one-true-awk",
        "original-awk '{{ split($0, w); s = substr(w[2] w[1], 2); gsub(/a/, \"b\") }}' {in}/text.txt",
        loops=True,
    ),
    Program(
        "mksh",
        """mksh -c 'i=0; while ((i++ < 150000)); do set -A w a b $i; s=${{w[2]%1*}}; done'""",
        loops=True,
    ),
    Program(
        "tcsh",
        "tcsh -f loop.csh",
        files={"loop.csh": "@ i = 0\nwhile ($i < 20000)\nset w = (a b $i)\n@ i++\nend\n"},
        loops=True,
    ),
    Program(
        "mruby",
        """mruby -e '200000.times {{ |i| "item #{{i}} of many more".split.reverse.join("-") }}'""",
        loops=True,
    ),
    Program("luajit", """luajit -e 'for i = 1, 1e6 do last = {{tostring(i):rep(9), i}} end'"""),
    Program(
        "prolog",
        "swipl -g 'forall(between(1, 200000, I), "
        "(atom_concat(a, I, A), assertz(f(A)), retract(f(A))))' -t halt",
        loops=True,
    ),
    Program(
        "gp",
        "gp -qf loop.gp",
        files={"loop.gp": "for(i = 1, 60000, s = Str(factor(10^9 + i))); quit\n"},
        loops=True,
    ),
    Program(
        "optipng",
        "optipng -quiet -o3 in.png",
        prepare="convert -size 500x500 plasma: -depth 8 in.png",
        loops=True,
    ),
    Program("jpegoptim", "jpegoptim -qn" + " in.jpg" * 150, prepare="convert logo: in.jpg", loops=True),
    Program("gifsicle", "gifsicle -O2 --resize 200x150" + " in.gif" * 100, prepare="convert logo: in.gif"),
    Program(
        "cwebp",
        "cwebp -quiet -lossless in.png -o out.webp",
        prepare="convert -size 900x900 plasma: -depth 8 in.png",
    ),
    Program(
        "opusenc",
        "opusenc --quiet in.wav out.opus",
        prepare="sox -n -b 16 in.wav synth 200 sine 100-4000",
        loops=True,
    ),
    Program(
        "wavpack", "wavpack -q -hh in.wav", prepare="sox -n -b 16 in.wav synth 400 sine 100-4000", loops=True
    ),
    Program(
        "ffmpeg-ffv1", f"{FFMPEG} mandelbrot=s=160x120 -t 30 -vf transpose -c:v ffv1 out.mkv", loops=True
    ),
    Program("busybox-httpd", "busybox httpd -f -p 127.0.0.1:{port} -h {in}/www", client=client("http", 1000)),
    python("python-sqlite", "textwrap:wrap", interpreter="python3"),
    python("python-bz2", "bz2:compress", interpreter="python3"),
    python("scipy-sparse", "scipy.sparse:random"),
    python("pillow-filters", "PIL.Image:Image.rotate"),
    python("torch-attention", "torch.nn.functional:scaled_dot_product_attention"),
]

TUNING = [
    *COMPILERS,
    *ARCHIVERS,
    *TOOLS,
    *INTERPRETERS,
    *SERVERS,
    *MEDIA,
    *LIBRARIES,
    *GPU,
    *ASSORTED,
]
