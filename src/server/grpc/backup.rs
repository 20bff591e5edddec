use futures_util::StreamExt;
use tonic::{Request, Streaming};

use super::{Api, Replies, Reply, open, reply};
use crate::proto::backup_service_server::BackupService;
use crate::proto::{BackupRequest, BackupResponse, LARGEST_REQUEST, RestoreRequest, RestoreResponse};
use crate::server::status::receive_error;

#[tonic::async_trait]
impl BackupService for Api {
    type BackupStream = Replies<BackupResponse>;

    async fn backup(&self, request: Request<BackupRequest>) -> Reply<Self::BackupStream> {
        let (caller, request) = open(request)?;
        let pieces = self.service.backups.backup(&caller, request.history).await?;
        reply(pieces.map(|piece| Ok(BackupResponse { data: piece? })).boxed())
    }

    async fn restore(&self, request: Request<Streaming<RestoreRequest>>) -> Reply<RestoreResponse> {
        let (caller, requests) = open(request)?;
        let pieces = requests.map(|request| {
            request
                .map(|piece| (piece.data, piece.replace))
                .map_err(|status| receive_error(status, LARGEST_REQUEST))
        });
        let (subjects, samples) = self.service.backups.restore(&caller, pieces.boxed()).await?;
        reply(RestoreResponse { subject_count: subjects as u64, sample_count: samples as u64 })
    }
}
