"""Usage: cpu.py WORKLOAD [PORT]. Each drives a Python library with a few lines, and keeps nothing."""

import io
import sys


def python_json():
    import json

    text = json.dumps([{"id": i, "name": f"item {i}", "tags": ["a", "b"]} for i in range(40)])
    for _ in range(3000):
        records = json.loads(text)
        json.dumps(records, indent=None, sort_keys=True)


def python_zlib():
    import zlib

    data = zlib.compress(bytes(range(256)) * 100)
    for _ in range(4000):
        plain = zlib.decompress(data)
        zlib.compress(plain)


def python_asyncio():
    import asyncio
    import base64

    async def handle(number):
        await asyncio.sleep(0)
        return len(base64.b64encode(bytes(1000 + number)))

    async def main():
        for _ in range(400):
            await asyncio.gather(*map(handle, range(50)))

    asyncio.run(main())


def http_server(port):
    import gzip
    import http.server
    import signal

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = gzip.decompress(page)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    page = gzip.compress(b"hello " * 2000)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


def aiohttp_server(port):
    import json

    from aiohttp import web

    async def page(request):
        body = json.dumps([dict(request.headers)] * 100)
        return web.Response(text=body)

    application = web.Application()
    application.router.add_get("/page.html", page)
    web.run_app(application, host="127.0.0.1", port=int(port))


def numpy_fft():
    import numpy

    generator = numpy.random.default_rng(0)
    for _ in range(600):
        image = generator.random((128, 128))
        spectrum = numpy.fft.rfft2(image)
        numpy.linalg.solve(image, numpy.abs(spectrum))


def pandas_groups():
    import numpy
    import pandas

    generator = numpy.random.default_rng(0)
    for _ in range(100):
        frame = pandas.DataFrame({"key": generator.integers(0, 100, 20_000), "x": generator.random(20_000)})
        means = frame.groupby("key").mean()
        joined = pandas.merge(frame, means, on="key")
        both = pandas.concat([joined, joined])
        both.describe()


def sklearn_forest():
    from sklearn import datasets, ensemble

    ensemble.RandomForestClassifier(100).fit(*datasets.make_classification(2000, random_state=0))


def sklearn_online():
    from sklearn import datasets, linear_model, preprocessing

    model = linear_model.SGDClassifier()
    for seed in range(200):
        features, labels = datasets.make_classification(1000, random_state=seed)
        scaled = preprocessing.scale(features)
        model.partial_fit(scaled, labels, classes=[0, 1])


def matplotlib_frames():
    import numpy
    from matplotlib import pyplot

    for step in range(25):
        figure, axes = pyplot.subplots()
        axes.plot(numpy.sin(numpy.arange(200) / (step + 1)))
        figure.savefig(io.BytesIO(), format="raw")
        pyplot.close(figure)


def pillow_thumbnails():
    from PIL import Image, ImageFilter

    source = Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 20).convert("RGB")
    for angle in range(300):
        image = source.rotate(angle).filter(ImageFilter.SMOOTH)
        pixels = image.tobytes()
        Image.frombytes("RGB", image.size, pixels).save(io.BytesIO(), "JPEG")


def torch_train():
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.LazyLinear(10))
    model(torch.zeros(1, 3, 32, 32))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(100):
        images = torch.randn(16, 3, 32, 32)
        loss = nn.functional.cross_entropy(model(images), torch.randint(10, (16,)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def torch_infer():
    import torch

    model = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True).eval()
    with torch.no_grad():
        for step in range(400):
            tokens = torch.randn(4, 16 + step * 7 % 48, 128)
            scores = torch.softmax(model(tokens), -1)
            scores.argmax(-1)


def python_xml():
    from xml.etree import ElementTree

    text = "<list>" + "".join(f'<item id="{i}">text {i}</item>' for i in range(200)) + "</list>"
    for _ in range(1500):
        tree = ElementTree.fromstring(text)
        ElementTree.tostring(tree)


def python_pickle():
    import pickle

    table = {f"key {i}": list(range(i)) for i in range(100)}
    for _ in range(4000):
        packed = pickle.dumps(table)
        pickle.loads(packed)


def scipy_signal():
    import numpy
    import scipy.signal

    generator = numpy.random.default_rng(0)
    window = scipy.signal.firwin(255, 0.2)
    for _ in range(500):
        filtered = scipy.signal.fftconvolve(generator.random(20_000), window)
        scipy.signal.welch(filtered)


def pandas_csv():
    import numpy
    import pandas

    frame = pandas.DataFrame(numpy.random.default_rng(0).random((1000, 4)))
    for _ in range(200):
        text = frame.to_csv()
        pandas.read_csv(io.StringIO(text)).rolling(5).mean()


def sklearn_predict():
    from sklearn import cluster, datasets, metrics

    model = cluster.KMeans(32, n_init=1).fit(datasets.make_blobs(2000, 16, random_state=0)[0])
    for seed in range(400):
        points, _ = datasets.make_blobs(500, 16, random_state=seed)
        model.predict(points)
        metrics.pairwise_distances(points, model.cluster_centers_)


def torch_recurrent():
    import torch

    cell = torch.nn.GRUCell(64, 128)
    optimizer = torch.optim.SGD(cell.parameters(), 0.01)
    for _ in range(200):
        states = [torch.zeros(32, 128)]
        for token in torch.randn(10, 32, 64):
            states.append(cell(token, states[-1]))
        joined = torch.cat(states)
        optimizer.zero_grad()
        joined.square().mean().backward()
        optimizer.step()


def python_regex():
    import re

    text = " ".join(f"word{i} {i * 7}" for i in range(300))
    for _ in range(3000):
        words = re.findall(r"[a-z]+\d+", text)
        re.sub(r"\d", "#", " ".join(words))


def python_lzma():
    import hashlib
    import lzma

    packed = lzma.compress(bytes(range(256)) * 200, preset=0)
    for _ in range(3000):
        plain = lzma.decompress(packed)
        hashlib.sha256(plain).hexdigest()


def scipy_images():
    import numpy
    import scipy.ndimage

    image = numpy.random.default_rng(0).random((128, 128))
    for angle in range(300):
        turned = scipy.ndimage.rotate(image, angle)
        scipy.ndimage.label(turned > 0.7)


def numpy_histogram():
    import numpy

    generator = numpy.random.default_rng(0)
    for step in range(1000):
        ordered = numpy.sort(generator.normal(size=5000 + step % 9 * 1000))
        numpy.histogram(ordered, 50)


def torch_embedding():
    import torch

    table = torch.nn.EmbeddingBag(5000, 128)
    optimizer = torch.optim.Adagrad(table.parameters())
    for _ in range(200):
        vectors = torch.nn.functional.normalize(table(torch.randint(5000, (256, 12))))
        optimizer.zero_grad()
        (vectors @ vectors.T).mean().backward()
        optimizer.step()


def python_sqlite():
    import sqlite3
    import textwrap

    database = sqlite3.connect(":memory:")
    database.execute("create table lines(number integer primary key, text)")
    for step in range(2000):
        lines = textwrap.wrap(f"step {step} of a long paragraph " * 60, 30)
        database.executemany("insert or replace into lines values (?, ?)", enumerate(lines))
        database.commit()


def python_bz2():
    import bz2
    import random

    chance = random.Random(0)
    for _ in range(500):
        packed = bz2.compress(chance.randbytes(20_000), 1)
        bz2.decompress(packed)


def scipy_sparse():
    import scipy.sparse

    for seed in range(400):
        matrix = scipy.sparse.random(300, 300, 0.03, "csr", random_state=seed)
        (matrix @ matrix.T).sum()


def pillow_filters():
    import PIL.Image
    import PIL.ImageFilter

    image = PIL.Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 50)
    for angle in range(500):
        image.rotate(angle).filter(PIL.ImageFilter.GaussianBlur(2)).histogram()


def torch_attention():
    import torch

    projection = torch.nn.Linear(64, 192)
    with torch.no_grad():
        for step in range(400):
            parts = projection(torch.randn(4, 4, 48 + step % 5 * 8, 64)).chunk(3, -1)
            torch.nn.functional.scaled_dot_product_attention(*parts).mean().item()


def tornado_server(port):
    import signal

    import tornado.escape
    import tornado.ioloop
    import tornado.web

    class Page(tornado.web.RequestHandler):
        def get(self):
            body = tornado.escape.json_encode([dict(self.request.headers)] * 100)
            self.write(body)

    tornado.web.Application([("/page.html", Page)], compress_response=True).listen(int(port), "127.0.0.1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    tornado.ioloop.IOLoop.current().start()


def gunicorn_server(port):
    import gunicorn.app.wsgiapp

    sys.argv[1:] = ["-b", f"127.0.0.1:{port}", "-w", "2", "wsgiref.simple_server:demo_app"]
    gunicorn.app.wsgiapp.run()


def python_difflib():
    import difflib

    for step in range(300):
        before = [f"line {i * i % 97}\n" for i in range(step, step + 300)]
        "".join(difflib.unified_diff(before, before[::2]))


def python_email():
    import base64
    import email.mime.text

    for step in range(500):
        body = base64.encodebytes(b"%d" % step * 6000)
        email.message_from_bytes(email.mime.text.MIMEText(body.decode()).as_bytes())


def numpy_solve():
    import numpy

    generator = numpy.random.default_rng(0)
    for _ in range(400):
        system = generator.random((120, 120))
        solution = numpy.linalg.solve(system, system.T)
        numpy.trace(solution @ system)


def pandas_merge():
    import numpy
    import pandas

    prices = pandas.DataFrame({"item": range(500), "price": numpy.arange(500.0)})
    for day in range(300):
        sales = pandas.DataFrame({"item": numpy.arange(day, day + 4000) % 500, "count": 1})
        table = pandas.merge(sales, prices)
        table.rolling(10).mean().describe()


def scipy_spatial():
    import numpy
    import scipy.spatial

    generator = numpy.random.default_rng(0)
    for _ in range(400):
        points = generator.random((150, 3))
        distances = scipy.spatial.distance.cdist(points, points)
        scipy.spatial.KDTree(points).query_pairs(distances.mean() / 4)


def sklearn_clusters():
    import numpy
    import sklearn.cluster
    import sklearn.preprocessing

    generator, model = numpy.random.default_rng(0), sklearn.cluster.MiniBatchKMeans(8)
    for _ in range(400):
        batch = sklearn.preprocessing.normalize(generator.random((500, 20)))
        model.partial_fit(batch)


def torch_autoencoder():
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(256, 32), nn.Tanh(), nn.Linear(32, 256))
    optimizer = torch.optim.RMSprop(model.parameters())
    for _ in range(600):
        clean = torch.rand(64, 256)
        noisy = nn.functional.dropout(clean)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(noisy), clean).backward()
        optimizer.step()


globals()[sys.argv[1]](*sys.argv[2:])
