use std::path::PathBuf;
use std::{env, fs};

use protox::prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut files =
        fs::read_dir("proto/rlrc/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    // `Bytes` fields share the receive buffer, so a frame is not copied on its way to a worker.
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .codec_path("crate::proto::codec::Codec")
        .compile_fds(descriptors)?;

    // The compiler notices a change to a file that is embedded, but not a new file beside it.
    println!("cargo::rerun-if-changed=src/server/console/static");

    println!("cargo::rerun-if-changed=src/vision/picture/libjpeg.c");
    cc::Build::new().file("src/vision/picture/libjpeg.c").compile("rlrc_libjpeg");
    println!("cargo::rustc-link-lib=jpeg");
    println!("cargo::rerun-if-changed=src/vision/picture/libheif.c");
    cc::Build::new().file("src/vision/picture/libheif.c").compile("rlrc_libheif");
    println!("cargo::rustc-link-lib=heif");
    println!("cargo::rerun-if-changed=src/vision/picture/imgcodecs.cpp");
    let opencv = pkg_config::Config::new().cargo_metadata(false).probe("opencv4")?;
    let mut codecs = cc::Build::new();
    codecs
        .cpp(true)
        .includes(opencv.include_paths)
        .file("src/vision/picture/imgcodecs.cpp")
        .compile("rlrc_imgcodecs");
    Ok(())
}
